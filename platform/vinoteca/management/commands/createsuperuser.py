from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.models import User

from registry.services.changes import record
from vinoteca.cli.interface import BY


class Command(createsuperuser.Command):
    """Django's command, with an entry in the history."""

    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        # It may have asked for the name, and does not return it.
        user = User.objects.filter(is_superuser=True).latest("pk")
        record(BY, "created user", user, is_superuser={"before": None, "after": True})
