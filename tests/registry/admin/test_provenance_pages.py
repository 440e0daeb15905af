"""A version's notes, tags and metrics in the admin."""

import re

from django.contrib.auth.models import Group, User

from registry.contract.provenance import Provenance
from registry.models import AuditEntry
from registry.services.provenance import annotate
from tests.registry.conftest import MARKUP


def annotated(upload, amount=1, **said):
    return annotate(upload(amount, passes=True).version, Provenance(**said), by="test")


def opened(client, url):
    """The fields of the form, as a browser would send them untouched."""
    page = client.get(url)
    shown = re.search(r'name="shown_values" value="(.*?)"', page.text)[1]
    return page.context["form"].initial | {"shown_values": shown}


def test_every_page_shows_what_was_said_as_text(admin_client, upload):
    tags = {"items": MARKUP, "<img src>": "", "built_at": "noon"}
    annotated(upload, 2)
    version = annotated(upload, notes=MARKUP, tags=tags, metrics={"<img src>": 1}, license=MARKUP)
    for page in (
        f"version/{version.pk}/change/",
        f"version/{version.pk}/notes/",
        "version/?q=NOON",
        f"model/{version.model_id}/change/",
        f"model/{version.model_id}/compare/",
        "auditentry/",
        f"auditentry/{AuditEntry.objects.first().pk}/change/",
    ):
        text = admin_client.get(f"/admin/registry/{page}").text
        assert "<img src>" not in text and MARKUP[:10] not in text, page
        assert "&lt;img src=x" in text and "noon" in text, page
    found = admin_client.get("/admin/registry/version/?q=m+built_at%3Dnoon").context["cl"]
    assert list(found.result_list) == [version]


def test_two_versions_are_compared_key_by_key(admin_client, upload):
    annotated(upload, 1, tags={"git_sha": "a", "data": "v1"}, metrics={"f1": 0.5, "old": 0})
    version = annotated(upload, 2, notes="New", tags={"git_sha": "b"}, metrics={"f1": 0.75})
    rows = admin_client.get("/api/models/m/comparison/").json()["provenance"]
    assert [tuple(row.values()) for row in rows] == [
        ("notes", None, "New", None),
        ("metric f1", 0.5, 0.75, 0.25),
        ("metric old", 0, None, None),
        ("tag data", "v1", None, None),
        ("tag git_sha", "a", "b", None),
    ]
    assert "+0.25" in admin_client.get(f"/admin/registry/model/{version.model_id}/compare/").text


def test_an_edit_removes_deleted_lines_and_spares_anothers_change(admin_client, upload):
    version = annotated(upload, notes="Old", tags={"a": "1", "b": "2"}, metrics={"f1": 1 / 3})
    form = opened(admin_client, url := f"/admin/registry/version/{version.pk}/notes/")
    annotate(version, Provenance(metrics={"late": 2}), by="a script")

    wrong = admin_client.post(url, form | {"tags": "a 1"})
    assert "is not KEY=VALUE" in wrong.text
    clash = admin_client.post(url, form | {"metrics": "f1=1"})
    assert "Someone changed this" in clash.text
    admin_client.post(url, form | {"notes": "", "tags": "b = 3\r\n\r\nc=x=y"})
    version.refresh_from_db()
    assert (version.notes, version.tags) == ("", {"b": "3", "c": "x=y"})
    assert version.metrics == {"f1": 1 / 3, "late": 2}


def test_a_viewer_is_offered_no_download_and_no_edit(client, admin_client, upload):
    page = f"/admin/registry/version/{upload().version.pk}/change/"
    viewer = User.objects.create_user("viewer", is_staff=True)
    viewer.groups.set(Group.objects.filter(name="viewer"))
    client.force_login(viewer)
    links = re.compile(r'href="[^"]*/(?:files/[^"]*|notes/)"')
    assert len(links.findall(admin_client.get(page).text)) == 4  # Two files, the tar and the form.
    assert links.findall(client.get(page).text) == []
