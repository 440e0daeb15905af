"""Seeds a new registry with an administrator and, if asked, an API key and an example model."""

import os
import secrets
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.models import User

from registry.contract import scopes
from registry.importers import Incoming
from registry.models import Model
from registry.services.changes import change
from registry.services.keys import create_key
from registry.services.models import create_model
from registry.services.versions import add_version
from registry.storage import store

EXAMPLE = "example"
_BY = "first start"


class Seeded(NamedTuple):
    first_start: bool
    generated_password: str = ""
    generated_key: str = ""


def seed(*, example: bool) -> Seeded:
    if User.objects.exists():  # No write, so that a full disk or a lock does not stop a restart.
        return Seeded(first_start=False)
    with change():  # Several servers may start at once.
        if User.objects.exists():
            return Seeded(first_start=False)
        chosen = os.environ.get("VINOTECA_ADMIN_PASSWORD")
        generated = "" if chosen else secrets.token_urlsafe(15)
        User.objects.create_superuser("admin", password=chosen or generated)
        if key := os.environ.get("VINOTECA_API_KEY", "").strip():
            create_key(name="VINOTECA_API_KEY", scopes=[scopes.MANAGE], secret=key, by=_BY)
        example_key = ""
        if example and not Model.objects.filter(name=EXAMPLE).exists():
            _add_example()
            if settings.KEY_REQUIRED and not key:
                _, example_key = create_key(name=EXAMPLE, scopes=[scopes.INFER], by=_BY)
    return Seeded(first_start=True, generated_password=generated, generated_key=example_key)


def _add_example() -> None:
    from inference.engine.example import write_example  # It loads OpenVINO.

    create_model(name=EXAMPLE, description="Converts degrees Celsius to Fahrenheit.", by=_BY)
    with store.staging() as folder:
        files = [Incoming(path.name, path) for path in write_example(folder)]
        add_version(name=EXAMPLE, files=files, by=_BY)
