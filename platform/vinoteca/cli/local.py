"""The registry in this machine's data folder."""

from typing import Any

import click
from django.conf import settings

from registry.api import serializers
from registry.errors import Rejected
from registry.importers import Incoming
from registry.models import Model, Replica, Version
from registry.services.versions import add_version


class LocalRegistry:
    def upload(self, name: str, files: list[Incoming]) -> dict[str, Any]:
        upload = add_version(name=name, files=files, by="command line")
        if not Replica.objects.live().exists():
            click.echo(
                f"No server is running on {settings.DATA_DIR}; `vinoteca serve` starts one.",
                err=True,
            )
        return dict(serializers.UploadedSerializer(upload).data)

    def version(self, name: str, number: int) -> dict[str, Any]:
        version = Version.objects.filter(model__name=name, number=number).first()
        if version is None:
            raise Rejected(f"Version {number} of '{name}' has been deleted.")
        return dict(serializers.VersionSerializer(version).data)

    def models(self) -> list[dict[str, Any]]:
        models = Model.objects.prefetch_related("versions")
        return list(serializers.ModelSerializer(models, many=True).data)
