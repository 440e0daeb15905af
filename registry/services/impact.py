"""Answers "what would this change break?" for any change.

It makes the change in a transaction, and compares what would answer before and after. So the
answer cannot differ from what the services and the pipelines' check really do.
"""

from collections.abc import Callable, Collection, Iterator

from django.db import transaction

from registry.contract import compatibility
from registry.contract.releases import DEFAULT, Weights, share
from registry.errors import Breakage, WouldBreak
from registry.models import Model
from registry.reports import callers
from registry.services.changes import change, recheck_pipelines

Action = Callable[[], object]

# Only a later check shows what these settings do to a model's tensors, so we can only warn.
_TENSOR_SETTINGS = ("shape", "batch_size", "layout", "precision", "kind", "stateful")


def guard(action: Action, names: Collection[str], allow: Callable[[Breakage], bool]) -> None:
    """Runs `action`, which changes the named models. If `allow` rejects any breakage, the action is
    undone, and `WouldBreak` lists every breakage."""
    with change():
        breaks = _run(action, names)
        if not all(map(allow, breaks)):
            raise WouldBreak(breaks)


def preview(action: Action, names: Collection[str]) -> list[Breakage]:
    """Lists what the action would break, and undoes it. The action's `Rejected` passes through."""
    with change():
        breaks = _run(action, names)
        transaction.set_rollback(True)
    return breaks


def _run(action: Action, names: Collection[str]) -> list[Breakage]:
    before = _read(names)
    action()
    recheck_pipelines()
    after = _read(names)
    breaks: list[Breakage] = []
    for name, old in before.items():
        new = after.get(name)
        found = list(_stopped(old, new))
        if new:
            found += _altered(old, new)
        if new and not found and name not in names:
            found += _at_risk(new, before, after)
        breaks += dict.fromkeys(found)
    return breaks


def _read(names: Collection[str]) -> dict[str, Model]:
    named = Model.objects.filter(name__in=names).prefetch_related("versions")
    return {model.name: model for model in (*named, *callers.pipelines())}


def _usable(model: Model | None) -> set[int]:
    if not (model and model.enabled):
        return set()
    return model.plan().wanted - set(model.broken_numbers())


def _choices(model: Model | None) -> dict[str, Weights]:
    """The aliases and version numbers that clients can call. A number counts only if the policy
    loads it beside the live versions, since clients cannot rely on any other number lasting."""
    if model is None:
        return {}
    plan, usable = model.plan(), _usable(model)
    numbers = {str(number): {number: 100} for number in plan.chosen if number not in plan.live}
    choices = {DEFAULT: plan.live} | plan.aliases | numbers
    return {choice: to for choice, to in choices.items() if to and to.keys() <= usable}


def _stopped(old: Model, new: Model | None) -> Iterator[Breakage]:
    subject, remaining, usable = _subject(old), _choices(new), _usable(new)
    errors = {each.number: each.error for each in new.versions.all()} if new else {}
    broken = new.broken_numbers() if new and new.enabled else []
    for choice, weights in _choices(old).items():
        if choice in remaining or (choice.isdecimal() and int(choice) in usable):
            continue
        if choice == DEFAULT:
            text = f"The {subject} will stop answering"
            text += " requests that name no version." if usable else "."
            weights = new.plan().live if new else {}
        elif choice.isdecimal():
            text = f"Version {choice} of the {subject} will stop answering."
        else:
            text = f"The alias '{choice}' of the {subject} will stop answering."
        reason = next((f" {errors[number]}" for number in weights if number in broken), "")
        yield Breakage(old.name, choice, text + reason, stops=True)
        if choice == DEFAULT and not usable:
            return  # This message covers the model's aliases and versions too.


def _altered(old: Model, new: Model) -> Iterator[Breakage]:
    """Finds what still answers, but breaks its clients or stops following the live versions."""
    before, after = ({v.number: v.info for v in each.versions.all()} for each in (old, new))
    subject, earlier = _subject(old), _choices(old)
    for choice, weights in _choices(new).items():
        if not (was := earlier.get(choice)):
            continue
        usual = max(was, key=was.__getitem__)
        for number in weights:
            gains = share(weights, number) > share(was, number)
            known, found = before[usual if gains else number], after[number]
            assert known and found
            if breaks := compatibility.breaks(known, found):
                whose = subject if choice == DEFAULT else f"alias '{choice}' of '{old}'"
                text = f"Version {number} will break clients of the {whose}. {' '.join(breaks)}"
                yield Breakage(old.name, choice, text)
    for number in sorted(_usable(new)):
        known, found = before.get(number), after[number]
        if known and found and found.pipeline and found.warning not in ("", known.warning):
            text = f"The {subject} will not follow this change. {found.warning}"
            yield Breakage(old.name, DEFAULT, text)


def _at_risk(
    pipeline: Model, before: dict[str, Model], after: dict[str, Model]
) -> Iterator[Breakage]:
    """Finds risks that the pipeline's check misses, as it is disabled, failing or awaiting a
    job."""
    members = {member for each in callers.in_use(pipeline) for member in callers.members(each)}
    for name, number in sorted(member for member in members if member[0] in before):
        old, new = before[name], after.get(name)
        if new is None or (_has_ready(old, number) and not _has_ready(new, number)):
            needed = f"version {number} of '{name}'" if new and number else f"'{name}'"
            text = f"The pipeline '{pipeline}' names {needed}, and cannot answer without it."
            yield Breakage(pipeline.name, DEFAULT, text, stops=True)
        elif _usable(pipeline) and (
            fields := [f for f in _TENSOR_SETTINGS if getattr(old, f) != getattr(new, f)]
        ):
            text = (
                f"The pipeline '{pipeline}' calls '{name}', and will stop answering if it does "
                f"not fit the new {' and '.join(fields)} setting."
            )
            yield Breakage(pipeline.name, DEFAULT, text)


def _has_ready(model: Model, number: int) -> bool:
    """With 0, any version will do."""
    return number in model.ready_numbers() if number else bool(model.ready_numbers())


def _subject(model: Model) -> str:
    return f"{'pipeline' if model.is_pipeline else 'model'} '{model}'"
