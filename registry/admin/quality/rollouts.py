"""A model's page for rollouts and shadows."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry.admin.base import add_refusal, board_context, is_number, page, refusal_as_message, who
from registry.admin.quality.evaluations import posted_action
from registry.admin.quality.forms import RolloutForm, ShadowForm
from registry.errors import Rejected
from registry.models import Model
from registry.services import rollouts


def rollout_page(request: HttpRequest, model: Model) -> HttpResponse:
    action, by = posted_action(request), who(request)
    if action.startswith("stop") and is_number(pk := request.POST.get("id", "")):
        with refusal_as_message(request):
            for rollout in model.rollouts.filter(pk=int(pk)) if action == "stop-rollout" else ():
                rollouts.stop_rollout(rollout, by=by)
            for shadow in model.shadows.filter(pk=int(pk)) if action == "stop-shadow" else ():
                rollouts.stop_shadow(shadow, by=by)
        return redirect(request.path)

    live, data = model.plan().live, {action: request.POST}
    choice = [n for n in model.ready_numbers() if n not in live], request.GET.get("version", "")
    start, shadowing = (
        RolloutForm(data.get("start"), *choice),
        ShadowForm(data.get("shadow"), *choice),
    )
    if (form := {"start": start, "shadow": shadowing}.get(action)) and form.is_valid():
        given = form.cleaned_data
        try:
            if form is start:
                rollouts.start_rollout(model, given.pop("version"), by=by, **given)
            else:
                rollouts.start_shadow(model, given["version"], given["percent"], by=by)
            return redirect(request.path)
        except Rejected as error:
            add_refusal(form, error)
    context = {"model": model, "start": start, "shadow": shadowing, "candidates": choice[0]}
    context |= {"running": model.rollouts.filter(state="running").exists() and not action}
    context |= board_context(request, "rollouts", model.pk)
    return page(request, "admin/registry/quality/rollouts.html", f"Rollouts of {model}", context)
