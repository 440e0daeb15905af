"""Aliases, promotion and rollback."""

from registry.contract import releases
from registry.contract.releases import DEFAULT, Weights
from registry.errors import BadSetting, Rejected
from registry.models import Model, Rollout
from registry.services import gates
from registry.services.changes import change, note_live, record
from registry.services.models import current
from registry.services.queueing import check_wanted
from registry.services.rollout_endings import end_rollout, end_shadow

_MAX_PAST = 100


def set_alias(model: Model, alias: str, versions: object, *, by: str, reason: str = "") -> Model:
    """Setting `default` is a promotion. Replicas switch once they have loaded the versions. With a
    `reason`, a version that is held may be among them."""
    try:
        releases.check_name(alias)
    except ValueError as error:
        raise BadSetting("alias", str(error)) from None
    with change():
        model = current(model)
        weights = _ready_weights(model, versions, reason.strip(), by)
        _check_new_alias(model, alias)
        before = model.aliases.get(alias)
        _take_over(model, alias, by)
        if before != releases.write(weights):
            # Remember a default that an upload made live too, if this promotes a newer version.
            live = model.plan().live
            if alias == DEFAULT and live and (before or max(live) < max(weights)):
                model.past_defaults = [*model.past_defaults, releases.write(live)][-_MAX_PAST:]
            move_alias(model, alias, weights, by, "promoted" if alias == DEFAULT else "set alias")
    return model


def delete_alias(model: Model, alias: str, *, by: str) -> Model:
    with change():
        model = current(model)
        if alias not in model.aliases:
            raise Rejected(f"'{model}' has no alias '{alias}'.")
        if alias == DEFAULT:
            if model.require_promotion:
                raise Rejected(
                    f"'{model}' requires promotion, so without this alias nothing would answer. "
                    "Promote another version, or switch require_promotion off first."
                )
            if model.optimized_numbers() and not model.plan().chosen:
                raise Rejected(
                    f"'{model}' has only optimized versions, so without this alias nothing would "
                    "answer. Upload another version first."
                )
            # Uploads go live by themselves again, so these go out of date.
            model.past_defaults = []
        _take_over(model, alias, by)
        move_alias(model, alias, {}, by, "deleted alias")
    return model


def roll_back(model: Model, *, by: str, expected: Weights | None = None) -> Model:
    """`expected` must be one of the plan's rollbacks, so that a double click goes back only
    once."""
    with change():
        model = current(model)
        plan = model.plan()
        _refuse_broken(model, expected or {})
        if not plan.rollbacks:
            earlier = [n for n in model.broken_numbers() if n < max(plan.live, default=0)]
            reason = f" {_failure(model, max(earlier))}" if earlier else ""
            raise Rejected(f"'{model}' has no earlier ready version to roll back to.{reason}")
        chosen = next((each for each in plan.rollbacks if expected in (None, each.to)), None)
        if chosen is None:
            live = releases.describe(plan.live)
            raise Rejected(f"Nothing was rolled back: {live} is live by now.")
        model.past_defaults = chosen.older
        _take_over(model, DEFAULT, by)
        move_alias(model, DEFAULT, chosen.to, by, "rolled back")
    return model


def _ready_weights(model: Model, versions: object, reason: str, by: str) -> Weights:
    try:
        weights = releases.parse(versions)
    except ValueError as error:
        raise BadSetting("versions", str(error)) from None
    for version in model.versions.filter(number__in=weights).exclude(admission=""):
        if not reason:
            why = version.hold_reason or "Its evaluation has not ended."
            message = f"Version {version.number} is held. {why} Give a reason to release it anyway."
            raise BadSetting("reason", message)
        gates.overrule(version, reason, by=by)
    ready = model.ready_numbers()
    if missing := weights.keys() - set(ready):
        listed = ", ".join(map(str, sorted(ready))) or "none"
        raise BadSetting("versions", f"Version {min(missing)} is not ready. Ready: {listed}.")
    _refuse_broken(model, weights)
    return weights


def _refuse_broken(model: Model, weights: Weights) -> None:
    if broken := weights.keys() & model.broken_numbers():
        raise BadSetting("versions", _failure(model, min(broken)))


def _failure(model: Model, number: int) -> str:
    return f"Version {number} now fails its check. {model.versions.get(number=number).error}"


def _check_new_alias(model: Model, alias: str) -> None:
    known = {DEFAULT, *model.aliases}
    if alias in known:
        return
    if similar := next((name for name in known if name.lower() == alias.lower()), None):
        raise BadSetting(
            "alias", f"'{alias}' could be mistaken for '{similar}'. Write that instead."
        )
    if len(known) >= releases.MAX_ALIASES:
        raise BadSetting("alias", f"A model has at most {releases.MAX_ALIASES} aliases.")


def _take_over(model: Model, alias: str, by: str) -> None:
    if alias == DEFAULT:
        end_rollout(model, Rollout.State.STOPPED, f"{by} changed what is live.", by=by)


def move_alias(model: Model, alias: str, weights: Weights, by: str, action: str) -> None:
    """Call it inside a change."""
    before = model.aliases.pop(alias, None)
    if weights:
        model.aliases[alias] = releases.write(weights)
    model.validate()
    if alias == DEFAULT and model.shadow and model.shadow["version"] in weights:
        end_shadow(model)
    model.save(update_fields=["aliases", "past_defaults"])
    check_wanted(model, by=by)
    moved, live = {"before": before, "after": model.aliases.get(alias)}, note_live(model.pk, by)
    # While `default` is not set, its own value does not say which version is live.
    details = {f"alias {alias}": moved} | ({} if live.get("live") == moved else live)
    record(by, action, model, **details)
