"""Builds a replica's snapshot from the database."""

from collections import defaultdict
from pathlib import Path

from django.conf import settings as site
from django.db import connection
from msgspec.structs import replace

from registry import policy
from registry.consistent_reads import consistent_read
from registry.contract.serving import DEFAULTS, Settings
from registry.contract.specs import (
    FILE_KEY,
    Absence,
    Draft,
    Route,
    ShadowOrder,
    Snapshot,
    Source,
    Spec,
)
from registry.models import ApiKey, ConfigFile, Model, Revision, RevokedKey, Version
from registry.ovms.remote import is_url
from registry.storage import store


class RouteCache:
    """Builds a route again only if its model's rows differ from those that it was built from.

    Reading the raw rows is much cheaper than building routes, and cannot miss a change.
    """

    def __init__(self) -> None:
        self._built: dict[int, tuple[list[tuple[object, ...]], str, Route]] = {}

    def routes(self) -> dict[str, Route]:
        rows = _rows_by_model()
        built = {pk: each for pk, each in self._built.items() if each[0] == rows.get(pk)}
        stale = Model.objects.filter(pk__in=rows.keys() - built.keys()) if built else Model.objects
        for model in stale.prefetch_related("versions"):
            built[model.pk] = rows[model.pk], model.name, route(model)
        self._built = built
        return dict(sorted((name, each) for _, name, each in built.values()))


def _rows_by_model() -> dict[int, list[tuple[object, ...]]]:
    rows = defaultdict(list)
    with connection.cursor() as cursor:
        for table, owner in ((Model, "id"), (Version, "model_id")):
            cursor.execute(f"SELECT t.{owner}, t.* FROM {table._meta.db_table} t ORDER BY t.id")
            for row in cursor.fetchall():
                rows[row[0]].append(row)
    return rows


# Without one consistent read, a concurrent restore could pair a model with another's versions.
@consistent_read()
def build_snapshot(cache: RouteCache | None = None) -> Snapshot:
    revision, file = Revision.current(), ConfigFile.objects.first()
    keys = {key.digest: key.grant for key in ApiKey.objects.all()}
    if site.FILE_KEY_DIGEST:
        keys.setdefault(site.FILE_KEY_DIGEST, FILE_KEY)
    return Snapshot(
        revision=revision,
        routes=(cache or RouteCache()).routes(),
        keys=keys,
        revoked=frozenset(RevokedKey.objects.values_list("digest", flat=True)),
        signing_key=site.SECRET_KEY,
        monitoring=file.monitoring if file else site.ORIGIN.monitoring,
        checking=bool(site.ORIGIN and file and not file.settled),
    )


def route(model: Model) -> Route:
    versions = model.versions.all()
    plan = model.plan()
    usable = {v.number for v in versions if v.stored_findings}  # Leaves out broken pipelines.
    wanted = plan.wanted & usable if model.enabled else set()
    return Route(
        specs={v.number: spec(model, v) for v in versions if v.number in wanted},
        absent={v.number: _absence(model, v) for v in versions if v.number not in wanted},
        held=frozenset(v.number for v in versions if v.number in wanted and _awaits_job(model, v)),
        enabled=model.enabled,
        on_demand=model.load_on_demand,
        idle_seconds=model.idle_unload_seconds,
        unload_first=model.unload_first,
        aliases=plan.aliases if model.enabled else {},
        aside=frozenset(wanted.difference(() if model.require_promotion else plan.chosen)),
        problem=model.file_problem,
        capture_percent=model.capture_percent,
        shadow=ShadowOrder(**model.shadow) if model.shadow else None,
    )


def source(version: Version | Draft, settings: Settings, draft: Draft | None = None) -> Source:
    root = store.files_dir(version.folder)
    if place := version.place:
        root = (
            store.download_dir(version.folder, version.checksum) if is_url(place) else Path(place)
        )
    return Source(
        path=str(root / version.entry),
        settings=settings if site.COMPILE_CACHE else replace(settings, allow_cache=False),
        cache_dir=str(store.cache_dir(version.folder)),
        root=str(root),
        cache_limit=site.MAX_CACHE_BYTES,
        files=tuple(sorted(version.files)),
        checksum=version.checksum,
        place=place,
        extension=site.CPU_EXTENSION,
        draft=source(draft, DEFAULTS) if draft else None,
    )


def _awaits_job(model: Model, version: Version) -> bool:
    # A job ends by giving the version either the requested settings or an error.
    return version.settings != model.settings and not version.error


def spec(model: Model, version: Version) -> Spec:
    settings, info = version.settings, version.info
    assert settings and info, "a ready version has passed a check"
    return Spec(
        name=model.name,
        version=version.number,
        source=source(version, settings, info.draft),
        info=info,
        job=version.passed_job,
        created=int(version.created_at.timestamp()),
        version_id=version.pk,
    )


def _absence(model: Model, version: Version) -> Absence:
    subject = f"Version {version.number} of '{model.name}'"
    if not model.enabled and model.file_problem:
        return Absence(f"Model '{model.name}' is not served. {model.file_problem}")
    if not model.enabled:
        state = "no longer in the config file" if model.from_file else "disabled"
        return Absence(f"Model '{model.name}' is {state}.")
    if version.state == Version.State.REMOVED:
        return Absence(f"{subject} has been removed from its repository.")
    if version.stored_blueprint and version.error and not version.stored_findings:
        return Absence(f"{subject} fails its check. {version.error}", failed=True, pipeline=True)
    if version.state == Version.State.PENDING:
        work = "imported" if version.pending_import else "checked"
        return Absence(f"{subject} is still being {work}.", pending=True)
    if version.state == Version.State.FAILED:
        job = "import" if version.pending_import else "check"
        return Absence(f"{subject} failed its {job}: {version.error}", failed=True)
    if version.admission == Version.Admission.PENDING:
        return Absence(f"{subject} is still being evaluated.", pending=True)
    if version.admission:
        return Absence(f"{subject} is held. {version.hold_reason}")
    return Absence(
        f"{subject} is ready, but the model's version policy "
        f"({policy.describe(model.model_version_policy)}) leaves it unloaded."
    )
