"""Brings Django up on a data folder. Every entry point starts here."""

import os

from vinoteca import data_dir


def setup(*, migrate: bool = False) -> None:
    import django
    from django.core.management import call_command
    from filelock import FileLock

    root = data_dir.locate()
    # Child processes get the same folder, wherever they start.
    os.environ["VINOTECA_DATA_DIR"] = str(root)
    os.environ["DJANGO_SETTINGS_MODULE"] = "vinoteca.settings"
    root.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds the secret key and logins.
    with FileLock(root / "setup.lock"):  # A server and a worker may start at the same moment.
        data_dir.furnish(root)
        django.setup()
        if migrate:
            call_command("migrate", verbosity=0, skip_checks=True)


def run_django_command(argv: list[str]) -> None:
    from django.core.management import execute_from_command_line

    setup(migrate=argv[1:2] == ["runserver"])
    execute_from_command_line(argv)
