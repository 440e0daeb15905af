"""Brings Django up on a data folder. Every entry point starts here."""

import os

from vinoteca import data_dir

_MIGRATION_LOCK = int.from_bytes(b"vinoteca")


def setup(*, migrate: bool = False) -> None:
    import django
    from filelock import FileLock

    root = data_dir.locate()
    # Child processes get the same folder, wherever they start.
    os.environ["VINOTECA_DATA_DIR"] = str(root)
    os.environ["DJANGO_SETTINGS_MODULE"] = "vinoteca.settings"
    django.setup()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)  # It may hold the secret key and logins.
    data_dir.create_subfolders(root)
    if migrate:
        with FileLock(root / "setup.lock"):  # A server and a worker may start at the same moment.
            _migrate()


def run_django_command(argv: list[str]) -> None:
    from django.core.management import execute_from_command_line

    setup(migrate=argv[1:2] == ["runserver"])
    if "--deploy" in argv:
        _read_secret_key()
    execute_from_command_line(argv)


def _read_secret_key() -> None:
    """For `check --deploy`, which must not migrate. Before a first start, uses a random key."""
    from django.conf import settings
    from django.core.management.utils import get_random_secret_key
    from django.db import connection

    from registry.models import SecretKey

    started = SecretKey._meta.db_table in connection.introspection.table_names()
    settings.SECRET_KEY = SecretKey.current() if started else get_random_secret_key()


def _migrate() -> None:
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection

    from registry.models import SecretKey

    try:
        if connection.vendor == "postgresql":  # Processes on other machines may migrate too.
            connection.cursor().execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        call_command("migrate", verbosity=0, skip_checks=True)
        settings.SECRET_KEY = SecretKey.current()
    finally:
        connection.close()  # This releases the lock.
