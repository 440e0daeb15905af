"""A backup's own SQLite database, open beside the registry's, and the migrations that it has."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from inference.process.children import module_command
from registry.errors import Rejected
from vinoteca import data_dir

LIVE, BACKUP = DEFAULT_DB_ALIAS, "backup"


@contextmanager
def attached(folder: Path) -> Iterator[None]:
    """In the block, `using(BACKUP)` reaches the database in that folder."""
    options = {"init_command": "PRAGMA synchronous=OFF"}  # The database is a temporary file.
    given = {DEFAULT_DB_ALIAS: {"NAME": folder / data_dir.DATABASE, "OPTIONS": options}}
    settings = connections.configure_settings(given)[DEFAULT_DB_ALIAS]
    connections[BACKUP] = DatabaseWrapper(settings, BACKUP)
    try:
        yield
    finally:
        connections[BACKUP].close()
        del connections[BACKUP]


def create() -> None:
    """Gives an empty backup this release's tables. The registry must be fully migrated."""
    with connections[BACKUP].schema_editor() as editor:
        for table in apps.get_models():
            editor.create_model(table)
    for app, name in sorted(applied(LIVE)):
        MigrationRecorder(connections[BACKUP]).record_applied(app, name)


def applied(alias: str) -> set[tuple[str, str]]:
    return set(MigrationRecorder(connections[alias]).applied_migrations())


def is_newer(alias: str) -> bool:
    loader = MigrationExecutor(connections[alias]).loader
    known = set(loader.disk_migrations).union(*(m.replaces for m in loader.replacements.values()))
    return any(app in loader.migrated_apps for app, _ in applied(alias) - known)


def is_older(alias: str) -> bool:
    executor = MigrationExecutor(connections[alias])
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate(folder: Path) -> None:
    """Runs in a process that knows only the folder, so that no migration can reach the registry."""
    connections[BACKUP].close()
    ours = ("VINOTECA_", "DATABASE_URL", "REDIS_URL")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command = module_command("vinoteca", "manage", "--data_dir", str(folder), "migrate")
    result = subprocess.run(
        [*command, "--skip-checks"], env=variables, capture_output=True, encoding="utf-8"
    )
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise Rejected(f"The backup could not be brought up to this release. {reason}")
