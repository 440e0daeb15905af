from getpass import getuser
from typing import Any

from django.contrib.auth.management.commands import changepassword

from registry.services.changes import record
from vinoteca.cli.interface import BY


class Command(changepassword.Command):
    """Django's command, with an entry in the history."""

    def handle(self, *args: Any, **options: Any) -> Any:
        outcome = super().handle(*args, **options)
        record(BY, "changed user", options["username"] or getuser(), password="set")
        return outcome
