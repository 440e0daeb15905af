"""A model's Optimize page: the form, and one optimization's results."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry.admin.base import add_refusal, board_context, is_number, page, who
from registry.admin.quality.evaluations import posted_action
from registry.admin.quality.forms import OptimizeForm
from registry.errors import Rejected
from registry.models import Model, Optimization
from registry.services.optimizations import start_optimization


def optimization_page(request: HttpRequest, model: Model) -> HttpResponse:
    """It shows `?optimization=`, or the one that made `?version=`, or else the latest."""
    form = OptimizeForm(request.POST if posted_action(request) else None, model)
    if form.is_valid():
        try:
            started = start_optimization(model, by=who(request), **form.cleaned_data)
            return redirect(f"{request.path}?optimization={started.pk}")
        except Rejected as error:
            add_refusal(form, error)
    every = Optimization.objects.filter(job__version__model=model).select_related("job__version")
    if is_number(number := request.GET.get("optimization", "")):
        if not (shown := every.filter(pk=int(number)).first()):
            raise Http404
    elif is_number(number := request.GET.get("version", "")):
        shown = every.filter(version=int(number)).first()
    else:
        shown = every.first()
    context = {
        "model": model,
        "form": form,
        "others": every.exclude(pk=shown.pk if shown else 0)[:10],
    }
    if shown:
        context |= board_context(request, "optimization", shown.pk)
    return page(request, "admin/registry/quality/optimize.html", f"Optimize {model}", context)
