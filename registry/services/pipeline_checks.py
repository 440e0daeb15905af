"""Checks a pipeline's definition against the registry's models as they are now."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
from django.db import transaction
from msgspec.structs import replace

from registry.contract.kinds import PIPELINE
from registry.contract.releases import DEFAULT
from registry.contract.specs import ModelInfo, Signature
from registry.errors import Rejected
from registry.models import Model, Version
from registry.pipelines.checking import member_signature, signature_of
from registry.pipelines.definition import Blueprint, Fallback
from registry.pipelines.wiring import wire
from registry.services.queueing import check_wanted

logger = logging.getLogger(__name__)

BY_CHECK = "pipeline check"


class Waiting(Rejected):
    """A model that the pipeline calls is still being checked."""


class Passed(NamedTuple):
    info: ModelInfo
    versions: dict[str, int]  # For `Version.passed_with`.


class Checker:
    """Caches each model that it reads, so make a new checker after a change."""

    def __init__(self) -> None:
        self._models: dict[str, Model | None] = {}

    def info(
        self, blueprint: Blueprint, defaults: Mapping[str, Sequence[int]] | None = None
    ) -> ModelInfo:
        """Raises `Rejected`. `defaults` are versions to check instead of some models' live ones."""
        wire(blueprint.definition)
        members = {
            (name, number): self._signatures(name, number, (defaults or {}).get(name))
            for name, number in sorted(blueprint.definition.members)
        }
        usual = {member: signatures[0] for member, signatures in members.items()}
        signature = signature_of(blueprint, usual)
        for member, signatures in members.items():
            for canary in signatures[1:]:
                signature_of(blueprint, usual | {member: canary})
        return ModelInfo(signature=signature, kind=PIPELINE, pipeline=blueprint)

    def check(self, version: Version, blueprint: Blueprint) -> Passed:
        """A live version that does not fit is replaced by the version that last passed this
        check."""
        followed = sorted(name for name, number in blueprint.definition.members if not number)
        fallbacks: dict[Fallback, str] = {}
        try:
            info = self.info(blueprint)
        except Rejected as refusal:
            fallbacks = self._fallbacks(blueprint, self._last_passed(version, followed))
            try:
                info = self.info(blueprint, self._called(followed, fallbacks))
            except Rejected:
                raise refusal from None
        warning = " ".join(
            f"It goes on calling version {each.instead} of '{each.model}', since version "
            f"{each.version} does not fit. {reason}"
            for each, reason in fallbacks.items()
        )
        blueprint = replace(blueprint, fallbacks=(*fallbacks, *self._kept_fallbacks(version)))
        versions = {name: self._live(name)[0] for name in followed}
        return Passed(
            replace(info, pipeline=blueprint, warning=warning),
            versions | {each.model: each.instead for each in fallbacks},
        )

    def _last_passed(self, version: Version, followed: list[str]) -> dict[str, int]:
        """The versions to fall back to. They stay loaded, so only a loaded pipeline has any.

        As in OVMS, a config file's pipeline follows its models' version policies regardless.
        """
        if version.number not in version.model.plan().wanted:
            return {}
        return {
            name: number
            for name, number in version.passed_with.items()
            if name in followed
            and (model := self._model(name))
            and number in model.ready_numbers()
            and (DEFAULT in model.aliases or not version.model.from_file)
        }

    def _fallbacks(self, blueprint: Blueprint, last_passed: dict[str, int]) -> dict[Fallback, str]:
        """A fallback for each live version that does not fit, with the reason."""
        found, safe = {}, {name: [number] for name, number in last_passed.items()}
        for name, passed in last_passed.items():
            for number in self._live(name):
                try:
                    self.info(blueprint, safe | {name: [number]})
                except Rejected as error:
                    found[Fallback(name, number, passed)] = str(error)
        return found

    def _called(self, names: list[str], fallbacks: Mapping[Fallback, str]) -> dict[str, list[int]]:
        instead = {(each.model, each.version): each.instead for each in fallbacks}
        return {name: [instead.get((name, n), n) for n in self._live(name)] for name in names}

    def _kept_fallbacks(self, version: Version) -> list[Fallback]:
        """Earlier fallbacks stay, as a replica keeps its old default until the new one loads."""
        before = version.info
        return [
            each
            for each in (before.pipeline.fallbacks if before and before.pipeline else ())
            if (model := self._model(each.model))
            and each.version in model.ready_numbers()
            and each.version not in self._live(each.model)
        ]

    def _model(self, name: str) -> Model | None:
        if name not in self._models:
            found = Model.objects.filter(name=name).prefetch_related("versions")
            self._models[name] = found.first()
        return self._models[name]

    def _live(self, name: str) -> list[int]:
        """The model's live versions, the one with the most traffic first."""
        weights = model.plan().live if (model := self._model(name)) else {}
        return sorted(weights, key=lambda number: -weights[number])

    def _signatures(self, name: str, number: int, default: Sequence[int] | None) -> list[Signature]:
        """The signatures of the versions that would answer, the one with the most traffic first."""
        model = self._model(name)
        if model is None or not model.enabled:
            state = "is disabled" if model else "does not exist"
            raise Rejected(f"It calls '{name}', which {state}.")
        versions = {version.number: version for version in model.versions.all()}
        if any(version.stored_blueprint for version in versions.values()):
            raise Rejected(f"It calls '{name}', which is a pipeline too. Use its nodes instead.")
        numbers = [number] if number else default or self._live(name)
        if not numbers or not set(numbers) <= set(model.ready_numbers()):
            subject = f"version {number} of '{name}'" if number else f"'{name}'"
            pending = {n for n, each in versions.items() if each.state == Version.State.PENDING}
            if number in pending or (pending and not number):
                raise Waiting(f"It calls {subject}, which is still being checked.")
            raise Rejected(f"It calls {subject}, which is not ready to serve.")
        signatures = []
        for each in numbers:
            info, settings = versions[each].info, versions[each].settings
            assert info and settings
            signatures.append(member_signature(name, info, settings))
        return signatures


def recheck() -> set[int]:
    """Checks every pipeline again, and pins the versions that they call.

    Returns the ids of the pipelines whose outcome has changed.
    """
    defined = Version.objects.filter(stored_blueprint__isnull=False, model__enabled=True)
    versions = defined.exclude(state=Version.State.REMOVED)
    pins: defaultdict[str, set[int]] = defaultdict(set)
    checker, present = Checker(), list(versions.select_related("model"))
    changed = {version.model_id for version in present if check_version(version, checker)}
    for version in present:  # Only after all checks, since a failed check can alter what is wanted.
        if version.number in version.model.plan().wanted and (info := version.info):
            assert info.pipeline
            for name, number in (*info.pipeline.definition.members, *version.held.items()):
                pins[name] |= {number} - {0}
    for model in Model.objects.exclude(pinned=[]) | Model.objects.filter(name__in=pins):
        if model.pinned != (numbers := sorted(pins[model.name])):
            model.pinned = numbers
            model.save(update_fields=["pinned"])
            check_wanted(model, by=BY_CHECK)
    return changed


def check_version(version: Version, checker: Checker) -> bool:
    """Returns whether the outcome changed. An edit that fails leaves the last good definition."""
    blueprint, before = version.blueprint, version.info
    assert blueprint
    passed, error, waiting = None, "", False
    for attempt in (blueprint, before and before.pipeline):
        try:
            passed = passed or (attempt and checker.check(version, attempt))
        except Rejected as refusal:
            error, waiting = error or str(refusal), waiting or isinstance(refusal, Waiting)
    # A failure may be temporary, as when a model is switched off and on, so keep the fallbacks.
    info, passed_with = passed or (None, version.passed_with)
    # A version that has served stays ready, or an older definition would silently replace it.
    served = info or version.state == Version.State.READY
    unserved = Version.State.PENDING if waiting else Version.State.FAILED
    outcome = {
        "state": Version.State.READY if served else unserved,
        "error": "" if waiting and not served else error,
        "good_settings": msgspec.to_builtins(version.model.settings),
        "stored_findings": msgspec.json.decode(msgspec.json.encode(info)),
        "passed_with": passed_with,
    }
    if all(getattr(version, field) == value for field, value in outcome.items()):
        return False
    if error and not waiting and error != version.error:
        _warn(version, f"fails its check. {error}")
    if info and info.warning not in ("", before and before.warning):
        _warn(version, f"does not follow its models. {info.warning}")
    for field, value in outcome.items():
        setattr(version, field, value)
    version.save(update_fields=outcome)
    return True


def _warn(version: Version, text: str) -> None:
    """A change that is only previewed logs nothing."""
    transaction.on_commit(partial(logger.warning, "The pipeline '%s' %s", version.model, text))
