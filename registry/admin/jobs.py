from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from registry.admin.base import ReadOnlyAdmin, badge, board_context, page, refusal_as_message, who
from registry.models import Job
from registry.services import jobs


@admin.register(Job)
class JobsAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "kind", "version", "job_state", "took", "created_by", "created_at"]
    list_filter = ["state", "kind"]
    list_select_related = ["version__model"]
    search_fields = ["version__model__name"]

    @admin.display(description="State", ordering="state")
    def job_state(self, job: Job) -> str:
        return badge(job.state)

    def took(self, job: Job) -> str:
        return "-" if job.seconds is None else f"{job.seconds:.1f} s"

    def get_urls(self) -> list[URLPattern]:
        retry, stop = (
            self.admin_site.admin_view(require_POST(view))
            for view in (self.retry_view, self.stop_view)
        )
        return [
            path("<int:pk>/retry/", retry, name="registry_job_retry"),
            path("<int:pk>/stop/", stop, name="registry_job_stop"),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kw: Any) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if not (job := self.get_object(request, object_id)):
            raise Http404
        context = {"opts": self.opts, "original": job} | board_context(request, "job", job.pk)
        return page(request, "admin/registry/job/live.html", str(job), context)

    def retry_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not request.user.has_perm("registry.add_version"):
            raise PermissionDenied
        with refusal_as_message(request):
            pk = jobs.retry(get_object_or_404(Job, pk=pk), by=who(request)).pk
        return redirect("admin:registry_job_change", pk)

    def stop_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        job = get_object_or_404(Job, pk=pk)
        if not request.user.has_perm(job.type.stop_permission):
            raise PermissionDenied
        with refusal_as_message(request):
            jobs.stop(job, by=who(request))
        return redirect("admin:registry_job_change", pk)
