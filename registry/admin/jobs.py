from django.contrib import admin
from django.utils.html import format_html

from registry.admin.base import ReadOnlyAdmin, badge
from registry.models import Job


@admin.register(Job)
class JobsAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "kind", "version", "job_state", "took", "created_by", "created_at"]
    list_filter = ["state", "kind"]
    list_select_related = ["version__model"]
    search_fields = ["version__model__name"]
    fields = [
        *("kind", "version", "job_state", "now", "error", "steps", "took", "attempts", "worker"),
        *("created_by", "created_at"),
    ]

    @admin.display(description="State", ordering="state")
    def job_state(self, job: Job) -> str:
        return badge(job.state)

    def now(self, job: Job) -> str:
        return job.step + ("" if job.progress is None else f": {job.progress:.0%}") or "-"

    def took(self, job: Job) -> str:
        if not (job.started_at and job.finished_at):
            return "-"
        return f"{(job.finished_at - job.started_at).total_seconds():.1f} s"

    @admin.display(description="Log")
    def steps(self, job: Job) -> str:
        return format_html('<pre class="vino-code">{}</pre>', job.log) if job.log else "-"
