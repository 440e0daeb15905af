"""The fields for a version's notes, tags and metrics, and the page that edits them."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from registry.admin.base import StyledForm, add_refusal, page, who
from registry.admin.stale import MergingForm
from registry.contract.provenance import Provenance, parse_metrics, parse_tags
from registry.errors import Rejected
from registry.models import Version
from registry.services.changes import change
from registry.services.provenance import annotate


def _lines(help_text: str, placeholder: str = "") -> forms.CharField:
    box = forms.Textarea({"rows": 3, "placeholder": placeholder})
    return forms.CharField(required=False, widget=box, help_text=help_text)


class ProvenanceForm(StyledForm):
    """Once it is valid, `provenance` holds what was typed."""

    notes = _lines("What changed, and why.")
    tags = _lines("One KEY=VALUE on each line.", "git_sha=4f2a9c1")
    metrics = _lines("One KEY=NUMBER on each line.", "accuracy=0.93")

    def clean(self) -> None:
        if self.errors:
            return
        typed = self.cleaned_data
        try:
            tags = parse_tags(typed["tags"].splitlines())
            metrics = parse_metrics(typed["metrics"].splitlines())
            self.provenance = Provenance(
                typed["notes"] or None, tags, metrics, typed.get("license")
            )
        except Rejected as error:
            add_refusal(self, error)


class _EditForm(MergingForm, ProvenanceForm):
    license = forms.CharField(label="Licence", required=False, help_text="Such as apache-2.0.")


def notes_page(request: HttpRequest, pk: int) -> HttpResponse:
    if request.method != "POST":
        version = get_object_or_404(Version, pk=pk)
        return _page(request, version, _EditForm(initial=_as_text(version)))
    with change():  # So that the form is compared with what is stored until it is saved.
        version = get_object_or_404(Version, pk=pk)
        form = _EditForm(request.POST, initial=_as_text(version))
        if form.is_valid():
            try:
                annotate(version, _replacing(version, form.provenance), by=who(request))
            except Rejected as error:
                add_refusal(form, error)
    if form.errors:
        return _page(request, version, form)
    messages.success(request, "Saved.")
    return redirect("admin:registry_version_change", pk)


def _page(request: HttpRequest, version: Version, form: forms.BaseForm) -> HttpResponse:
    context = {"form": form, "version": version, "opts": Version._meta}
    return page(request, "admin/registry/version/notes.html", f"Notes of {version}", context)


def _as_text(version: Version) -> dict[str, str]:
    def lines(pairs: Mapping[str, Any]) -> str:
        return "\n".join(f"{key}={value}" for key, value in sorted(pairs.items()))

    texts = {"tags": lines(version.tags), "metrics": lines(version.metrics)}
    return {"notes": version.notes, "license": version.license, **texts}


def _replacing(version: Version, typed: Provenance) -> Provenance:
    """Whatever is no longer in the form is removed."""
    tags = {**dict.fromkeys(version.tags), **typed.tags}
    metrics = {**dict.fromkeys(version.metrics), **typed.metrics}
    return Provenance(typed.notes or "", tags, metrics, typed.license)
