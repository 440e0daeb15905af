"""Copies rows between the registry and a backup. A new table or column needs no change here."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from django.apps import apps
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.contrib.sessions.models import Session
from django.db import connection, connections, models, transaction
from django.db.models import Max

from registry.models import (
    ConfigFile,
    Job,
    LoggedRequest,
    LoginAttempts,
    Replica,
    Revision,
    SecretKey,
    Traffic,
    Version,
    WebhookEvent,
    Worker,
)
from vinoteca.backups.schema import BACKUP, LIVE

Table = type[models.Model]
NewIds = Mapping[Table, Mapping[int, int]]

# These tables describe the running processes, and are neither saved nor restored. Each process
# reads the secret key once, at its start, and nothing in a backup is signed with it. A restored
# revision number could be one that a replica has seen, and the replica would miss the change.
_PROCESS_STATE = (Revision, Replica, Worker, ConfigFile, SecretKey, LoginAttempts)
# Not saved, and emptied by a restore: they refer to users, models and versions that it replaces.
_TRANSIENT = (Session, Traffic, LoggedRequest, WebhookEvent)
# Each database gives these its own ids, which processes cache, so rows are matched by name.
_NAMED_BY: dict[Table, tuple[str, ...]] = {
    ContentType: ("app_label", "model"),
    Permission: ("content_type__app_label", "content_type__model", "codename"),
}


def save() -> None:
    with transaction.atomic(BACKUP):
        for table in _tables(but=[*_PROCESS_STATE, *_TRANSIENT]):
            _copy(table, LIVE, BACKUP, {})


def restore() -> None:
    """Replaces the live rows with the backup's. Call it inside a change."""
    new_ids = {table: _match(table, names) for table, names in _NAMED_BY.items()}
    # Old ids must not be reused: replicas report versions by id, and queued messages name job ids.
    new_ids[Version] = _renumber(Version.objects.using(BACKUP))
    new_ids[Job] = _renumber(Job.objects.using(BACKUP).under_way())
    for table in _tables(but=[*_PROCESS_STATE, *_NAMED_BY]):
        _execute(f"DELETE FROM {_quoted(table)}")
        _copy(table, BACKUP, LIVE, new_ids)
        _advance_sequence(table)


def _tables(but: Iterable[Table]) -> list[Table]:
    tables = apps.get_models(include_auto_created=True)
    return [table for table in tables if table not in but and not table._meta.proxy]


def _copy(table: Table, source: str, target: str, new_ids: NewIds) -> None:
    """Inserts with plain SQL, because the ORM would give each row a new creation time."""
    database, fields = connections[target], table._meta.concrete_fields
    owners: list[Any] = [f.related_model or (table if f.primary_key else None) for f in fields]

    def prepare(field: Any, owner: Any, value: Any) -> Any:
        value = new_ids[owner].get(value, value) if owner in new_ids else value
        return field.get_db_prep_save(value, database)

    columns = ", ".join(database.ops.quote_name(str(field.column)) for field in fields)
    blanks = ", ".join(["%s"] * len(fields))
    rows = table._base_manager.using(source).values_list(*(field.attname for field in fields))
    stream: Any = rows.order_by("pk").iterator()
    values: Any = ([*map(prepare, fields, owners, row)] for row in stream)
    with closing(stream), database.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {_quoted(table)} ({columns}) VALUES ({blanks})", values)


def _match(table: Table, names: tuple[str, ...]) -> dict[int, int]:
    """Maps the backup's ids to the live ids. Rows that this release lacks are dropped."""
    live, saved = (
        {row[1:]: row[0] for row in table._base_manager.using(alias).values_list("pk", *names)}
        for alias in (LIVE, BACKUP)
    )
    new_ids = {pk: live[name] for name, pk in saved.items() if name in live}
    table._base_manager.using(BACKUP).exclude(pk__in=new_ids).delete()
    return new_ids


def _renumber(rows: models.QuerySet) -> dict[int, int]:
    """Maps each row's id to a new id that neither database has used."""
    if connection.vendor == "sqlite":
        query = "SELECT max(seq) FROM sqlite_sequence WHERE name = %s"
    else:
        query = "SELECT nextval(pg_get_serial_sequence(%s, 'id'))"
    used = max(_execute(query, rows.model._meta.db_table) or 0, _highest(rows.model, BACKUP))
    old_ids = rows.order_by("pk").values_list("pk", flat=True)
    return {old: new for new, old in enumerate(old_ids, used + 1)}


def _advance_sequence(table: Table) -> None:
    """SQLite does this by itself. A sequence is never lowered, since no rollback would undo it."""
    if connection.vendor == "postgresql" and (key := table._meta.auto_field):
        query = "SELECT setval(s, greatest(nextval(s), %s)) FROM pg_get_serial_sequence(%s, %s) s"
        _execute(query, _highest(table, LIVE), table._meta.db_table, key.column)


def _highest(table: Table, alias: str) -> int:
    return table._base_manager.using(alias).aggregate(most=Max("pk"))["most"] or 0


def _execute(query: str, *values: Any) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return cursor.fetchone()[0] if cursor.description else None


def _quoted(table: Table) -> str:
    return connection.ops.quote_name(table._meta.db_table)
