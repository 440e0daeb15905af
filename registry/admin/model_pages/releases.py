"""A model's pages for aliases, rollback and comparison."""

from typing import Any

import msgspec
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from registry.admin.base import is_number, page, who
from registry.admin.model_pages import confirmations
from registry.admin.model_pages.confirmations import Confirmation
from registry.admin.stale import Shown
from registry.contract import releases
from registry.contract.releases import DEFAULT, Weights
from registry.errors import Rejected, WouldBreak
from registry.models import Model
from registry.reports import comparison
from registry.services import impact
from registry.services.models import current
from registry.services.releases import delete_alias, roll_back, set_alias

_CANARY_PERCENT = 10
_LISTED_VERSIONS = 30
# The confirmation page adds these fields itself, so they are not passed on to it.
_CONFIRMATION_FIELDS = ("csrfmiddlewaretoken", "accept", "post", "listed")


def alias_page(request: HttpRequest, model: Model) -> HttpResponse:
    """Promote and Canary open this page with weights filled in, so the user sees the change."""
    posted = request.method == "POST"
    given = request.POST if posted else request.GET
    alias, plan = given.get("alias", "").strip(), model.plan()
    now = _target(model, alias)
    is_new = "new" in request.POST or alias not in (DEFAULT, *plan.aliases)
    shown = Shown(request.POST, {} if is_new else {f"the alias {alias}": releases.describe(now)})
    typed: dict[int, Any] = _posted_weights(request) if posted else _proposed_weights(request, now)
    context = {"model": model, "alias": alias, "now": now, "shown": shown, "is_new": is_new}
    context["is_stored"] = alias in plan.aliases and not is_new

    held = [each for each in model.versions.all() if each.admission and typed.get(each.number)]
    # A preview is undone, so any reason will do for it.
    reason = request.POST.get("reason", "")[:1000].replace("\0", "") if posted else "preview"
    context |= {"held": held, "reason": reason if posted else ""}

    def release() -> None:
        _refuse_if_stale(request, model, alias, shown)
        set_alias(model, alias, _parse_weights(typed), by=who(request), reason=reason)

    try:
        if "delete" in request.POST:
            return _delete(request, model, alias, shown)
        if posted:
            confirmations.apply(request, release, model.name)
            to = releases.describe(_target(current(model), alias))
            messages.success(request, f"{alias} now leads to {to}.")
            return redirect(_model_url(model))
        if typed != now:
            context["breaks"] = confirmations.listed(impact.preview(release, [model.name]))
    except WouldBreak as error:
        context |= {"breaks": confirmations.listed(error.breaks), "error": confirmations.ASK_AGAIN}
    except Rejected as error:
        context["error"] = str(error)
    ready = [version for version in model.versions.all() if version.state == "ready"]
    context["rows"] = [
        {"version": each, "weight": typed.get(each.number) or "", "flag": comparison.flag(each)}
        for index, each in enumerate(ready)
        if index < _LISTED_VERSIONS or each.number in typed
    ]
    return page(request, "admin/registry/model/alias.html", f"Release {model}", context)


def rollback(request: HttpRequest, model: Model) -> HttpResponse:
    parts = request.POST.getlist("to")
    numbers = (part.partition(":")[::2] for part in parts)
    to = {int(n): int(weight) for n, weight in numbers if is_number(n) and is_number(weight)}
    to = {number: weight for number, weight in to.items() if weight}
    shown = request.POST.get("live", "")

    def action() -> None:
        live = releases.describe(current(model).plan().live)
        if shown and shown != live:
            raise Rejected(f"Nothing was rolled back: {live} is live by now.")
        roll_back(model, by=who(request), expected=to)

    return Confirmation(
        title=f"Roll {model} back to {releases.describe(to)}",
        action=action,
        names=[model.name],
        cancel_url=_model_url(model),
        success_message=f"Rolled back: default now leads to {releases.describe(to)}.",
        fields=[("live", shown), *(("to", part) for part in parts)],
    ).respond(request)


def comparison_page(request: HttpRequest, model: Model) -> HttpResponse:
    try:
        context = comparison.compare(model, request.GET.getlist("version"))
    except Rejected as error:
        messages.error(request, str(error))
        return redirect("admin:registry_model_change", model.pk)
    first, second = (
        msgspec.to_builtins(side["version"].settings) or {} for side in context["sides"]
    )
    differing = [
        (name, first[name], second[name])
        for name in first
        if first[name] != second.get(name, first[name])
    ]
    context |= {"model": model, "differing": differing}
    return page(request, "admin/registry/model/compare.html", f"Compare {model}", context)


def _proposed_weights(request: HttpRequest, now: Weights) -> Weights:
    if is_number(promoted := request.GET.get("promote", "")):
        return {int(promoted): 100}
    if is_number(canary := request.GET.get("canary", "")) and now and int(canary) not in now:
        return {max(now, key=now.__getitem__): 100 - _CANARY_PERCENT, int(canary): _CANARY_PERCENT}
    return now


def _posted_weights(request: HttpRequest) -> dict[int, str]:
    fields = ((name.partition("weight-"), text) for name, text in request.POST.items())
    return {int(n): str(text) for (start, _, n), text in fields if not start and is_number(n)}


def _parse_weights(typed: dict[int, Any]) -> dict[int, object]:
    """A weight that is not a number stays text, so that the service refuses it."""
    texts = {number: str(text).strip() for number, text in typed.items()}
    return {n: int(text) if is_number(text) else text for n, text in texts.items() if text}


def _target(model: Model, alias: str) -> Weights:
    plan = model.plan()
    return plan.live if alias == DEFAULT else plan.aliases.get(alias, {})


def _refuse_if_stale(request: HttpRequest, model: Model, alias: str, shown: Shown) -> None:
    """Refuses if the alias changed after the page was shown. Race-free only inside `change()`."""
    now = _target(current(model), alias)
    exists = bool(now) or alias == DEFAULT
    if "new" not in request.POST:
        shown.check(f"the alias {alias}", releases.describe(now) if exists else None)
    elif exists:
        raise Rejected(
            f"'{model}' has an alias '{alias}' already, which leads to {releases.describe(now)}. "
            "Choose another name, or edit that alias on the model's page."
        )


def _delete(request: HttpRequest, model: Model, alias: str, shown: Shown) -> HttpResponse:
    fields = [
        (name, text) for name, text in request.POST.items() if name not in _CONFIRMATION_FIELDS
    ]

    def action() -> None:
        _refuse_if_stale(request, model, alias, shown)
        delete_alias(model, alias, by=who(request))

    _refuse_if_stale(request, model, alias, shown)  # So that a stale form is shown again.
    return Confirmation(
        title=f"Delete the alias {alias} of {model}",
        action=action,
        names=[model.name],
        cancel_url=_model_url(model),
        success_message=f"Deleted the alias {alias}.",
        fields=fields,
    ).respond(request)


def _model_url(model: Model) -> str:
    return reverse("admin:registry_model_change", args=[model.pk])
