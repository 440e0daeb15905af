"""The pages that delete models and versions."""

from functools import partial

from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from registry.admin.base import who
from registry.admin.model_pages.confirmations import Confirmation
from registry.models import Model, Version
from registry.services.models import delete_model
from registry.services.versions import delete_version


def of_models(request: HttpRequest, models: list[Model], *, selected: bool = False) -> HttpResponse:
    """Deletes all of the models, or none. `selected` means that they were ticked in the list."""

    def delete() -> None:
        for model in models:
            delete_model(model, by=who(request))

    names = {model.name for model in models}
    subject = str(models[0]) if len(models) == 1 else f"{len(models):,} models"
    ticked = [(ACTION_CHECKBOX_NAME, str(model.pk)) for model in models]
    listing = _url(request, "model", "changelist")
    return Confirmation(
        title=f"Delete {subject}",
        action=delete,
        names=names,
        cancel_url=listing if selected else _url(request, "model", "change", models[0].pk),
        success_url=listing,
        success_message=f"Deleted {subject}.",
        fields=[("action", "delete_selected"), *ticked] if selected else [],
        deletes=[_contents(model) for model in models],
        intended=lambda each: each.model in names,
    ).respond(request)


def of_version(request: HttpRequest, version: Version) -> HttpResponse:
    name, has_files = version.model.name, not (version.stored_blueprint or version.place)
    return Confirmation(
        title=f"Delete {version}",
        action=partial(delete_version, version, by=who(request)),
        names=[name],
        cancel_url=_url(request, "version", "change", version.pk),
        success_url=_url(request, "model", "change", version.model_id),
        success_message=f"Deleted {version}.",
        deletes=[f"{version}, with its files" if has_files else str(version)],
        intended=lambda each: (each.model, each.choice) == (name, str(version.number)),
    ).respond(request)


def _contents(model: Model) -> str:
    count = len(model.versions.all())
    versions = "1 version" if count == 1 else f"{count:,} versions"
    if model.from_file:
        return f"{model}; its folders stay as they are"
    if model.is_pipeline or not count:
        return f"{model}, with {versions}"
    return f"{model}, with the files of {versions}"


def _url(request: HttpRequest, table: str, view: str, *args: int) -> str:
    if not request.user.has_perm(f"registry.view_{table}"):
        return reverse("admin:index")
    return reverse(f"admin:registry_{table}_{view}", args=args)
