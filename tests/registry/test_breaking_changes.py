"""What a change would break, and what the API and pipelines do about it."""

import re
from importlib import import_module

import pytest
from django.apps import apps
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inference.engine.lifecycle.catalogue import Catalogue
from registry import snapshots
from registry.errors import Rejected
from registry.models import AuditEntry, Model, Release, Replica, Revision, Version
from registry.reports.status import Fleet
from registry.services import impact, processes
from registry.services.keys import create_key
from registry.services.models import create_model, delete_model, update_model
from registry.services.releases import delete_alias, roll_back, set_alias
from registry.services.versions import delete_version
from tests.ovms.files import node, pipeline
from tests.registry.test_pipelines import ONE, route, save, upload_with_another_input

ALL = {"all": {}}
MISFIT = "Node 'a' is given x, but 'm' takes y."


def get(name="m"):
    return Model.objects.get(name=name)


def breaks(change, *args, **kwargs):
    return [each.text for each in impact.preview(lambda: change(*args, by="t", **kwargs), ["m"])]


def called(draw=0.0):
    """The version of `m` that the pipeline's node gets."""
    catalogue = Catalogue(snapshots.build_snapshot(), {}, {})
    spec = route().specs[max(route().default)]
    return catalogue.fallback(spec, "m", draw) or catalogue.choose("m", None, draw)


def status(name, **states):
    """With a replica that serves all that is wanted, but for the given `m2="failed"`."""
    servables = [
        {
            "version_id": spec.version_id,
            "job": spec.job,
            "state": states.get(f"{spec.name}{spec.version}", "serving"),
            "error": "No room.",
        }
        for each in snapshots.build_snapshot().routes.values()
        for spec in each.specs.values()
    ]
    processes.beat(Replica, "r", servables=servables, revision=1)
    return Fleet().model_status(get(name))


@pytest.fixture
def misfit(upload):
    """`p` calls `m`, whose version 1 is live, and whose version 2 has renamed its input."""
    set_alias(upload(passes=True).version.model, "default", {"1": 100}, by="t")
    save(ONE)
    upload_with_another_input(upload, 2)


def test_each_kind_of_change_names_what_it_would_break_and_a_preview_changes_nothing(misfit):
    set_alias(get(), "next", {"2": 100}, by="t")
    before = Revision.current(), AuditEntry.objects.count(), snapshots.build_snapshot()
    marks = set((settings.DATA_DIR / "tmp").iterdir())
    stops = "The model 'm' will stop answering."
    assert breaks(delete_model, get()) == [
        stops,
        "The pipeline 'p' will stop answering. It calls 'm', which does not exist.",
    ]
    assert breaks(update_model, get(), enabled=False) == [
        stops,
        "The pipeline 'p' will stop answering. It calls 'm', which is disabled.",
    ]
    moved = [
        "Version 2 will break clients of the model 'm'. Input 'x' is gone. Input 'y' is new, and "
        "required.",
        "The pipeline 'p' will not follow this change. It goes on calling version 1 of 'm', since "
        f"version 2 does not fit. {MISFIT}",
    ]
    assert breaks(set_alias, get(), "default", {"1": 99, "2": 1}) == moved
    assert breaks(delete_alias, get(), "default") == moved
    assert breaks(delete_alias, get(), "next") == [
        "The alias 'next' of the model 'm' will stop answering."
    ]
    assert "clients of the alias 'next' of 'm'" in breaks(set_alias, get(), "next", {"1": 1})[0]
    assert breaks(update_model, get(), shape="(1,4)") == [
        "The pipeline 'p' calls 'm', and will stop answering if it does not fit the new shape "
        "setting."
    ]
    assert breaks(update_model, get(), nireq=2, description="d") == []
    assert (Revision.current(), AuditEntry.objects.count(), snapshots.build_snapshot()) == before
    assert set((settings.DATA_DIR / "tmp").iterdir()) == marks


def test_a_policy_names_the_versions_that_it_would_unload(upload):
    create_model(name="m", model_version_policy=ALL, by="t")
    for amount in (1, 2, 3):
        upload(amount, passes=True)
    assert breaks(update_model, get(), model_version_policy={"latest": {"num_versions": 2}}) == [
        "Version 1 of the model 'm' will stop answering."
    ]


def test_a_pipeline_that_is_switched_off_still_needs_its_model(misfit):
    update_model(get("p"), enabled=False, by="t")
    assert "The pipeline 'p' names 'm'" in breaks(delete_model, get())[1]


@pytest.mark.parametrize("off", "mp")
@pytest.mark.parametrize("named", [{}, {"version": 1}])
def test_a_version_is_needed_even_while_its_model_or_pipeline_is_off(upload, off, named):
    upload(passes=True)
    save(pipeline(node("a", "m", x="request.x") | named, y="a.y"))
    update_model(get(off), enabled=False, by="t")
    assert "The pipeline 'p' names" in breaks(delete_version, get().versions.get())[-1]


def test_a_fallback_outlasts_switching_its_model_off_and_on(misfit):
    set_alias(get(), "default", {"1": 99, "2": 1}, by="t")
    for enabled in (False, True):
        update_model(get(), enabled=enabled, by="t")
    assert (called(0.999), status("p").status) == (1, "serving")


def test_a_delete_page_deletes_no_more_than_it_listed(upload, admin_client):
    page = f"/admin/registry/model/{upload(passes=True).version.model_id}/delete/"

    def confirm(shown):
        listed = re.search(r'name="listed" value="(\w+)"', shown.text)[1]
        return admin_client.post(page, {"post": "yes", "listed": listed})

    opened = admin_client.get(page)
    upload(2, passes=True)
    again = confirm(opened)
    assert "with the files of 2 versions" in again.text and get().versions.count() == 2
    assert confirm(again).status_code == 302 and not Model.objects.exists()


def test_an_old_rollback_button_does_not_undo_a_later_promotion(upload, admin_client):
    for amount in (1, 2):
        upload(amount, passes=True)
    for weights in ({"1": 100}, {"1": 90, "2": 10}):
        set_alias(get(), "default", weights, by="t")
    page = f"/admin/registry/model/{get().pk}"
    live = re.search(r'name="live" value="(.+?)"', admin_client.get(f"{page}/change/").text)[1]
    set_alias(get(), "default", {"2": 100}, by="t")
    refused = admin_client.post(f"{page}/rollback/", {"to": "1:100", "live": live})
    assert "is live by now" in refused.text and get().plan().live == {2: 100}


def test_statuses_take_as_many_queries_for_five_pipelines_as_for_one(upload):
    def queries(names):
        for name in names:
            upload(name=name, passes=True)
            save(pipeline(node("a", name, x="request.x"), y="a.y"), name=f"over-{name}")
        status(names[0])
        models = list(Model.objects.prefetch_related("versions"))
        with CaptureQueriesContext(connection) as captured:
            assert all(status.answers for status in map(Fleet().model_status, models))
        return len(captured)

    assert queries("a") == queries("bcde")


def test_a_pipeline_follows_only_the_live_versions_that_fit_it(misfit, upload):
    upload(3, passes=True)
    set_alias(get(), "default", {"3": 60, "2": 40}, by="t")
    assert [called(draw) for draw in (0.1, 0.9)] == [3, 1]
    assert sorted(route("m").specs) == [1, 2, 3]
    assert MISFIT in status("p").problem and status("p").status == "serving"
    set_alias(get(), "default", {"3": 100}, by="t")
    assert (called(), sorted(route("m").specs), status("p").problem) == (3, [3], "")


def test_a_config_files_pipeline_follows_a_version_policy_as_in_ovms(upload):
    upload(passes=True)
    save(ONE)
    Model.objects.filter(name="p").update(file_fields=["enabled"])
    upload_with_another_input(upload, 2)
    assert MISFIT in route().absent[1].reason and [*route("m").specs] == [2]
    for weights in ({"1": 100}, {"2": 100}):
        set_alias(get(), "default", weights, by="t")
    assert called() == 1


def test_a_replica_that_has_not_loaded_the_mended_version_yet_still_falls_back(misfit, upload):
    set_alias(get(), "default", {"2": 100}, by="t")
    catalogue = Catalogue(snapshots.build_snapshot(), {}, {})
    upload(3, passes=True)
    set_alias(get(), "default", {"3": 100}, by="t")
    loaded = dict.fromkeys([("m", 1), ("m", 2)])
    catalogue = Catalogue(snapshots.build_snapshot(), loaded, {}, before=catalogue)
    assert catalogue.choose("m", None) == 2
    assert catalogue.fallback(route().specs[1], "m") == 1


def test_a_delete_succeeds_unless_it_asks_to_spare_what_is_in_use(misfit, admin_client, upload):
    def delete(path, if_unused="true"):
        return admin_client.delete(f"/api/models/{path}/?if_unused={if_unused}")

    for path in ("m", "m/versions/1", "m/aliases/default"):
        refused = delete(path)
        assert (refused.status_code, refused.json()["code"]) == (409, "in_use")
    assert delete("m").json()["breaks"] == [
        "The pipeline 'p' will stop answering. It calls 'm', which does not exist."
    ]
    assert delete("m", "perhaps").status_code == delete("m/versions/1", "false").status_code == 400
    assert delete("m/aliases/default", "false").status_code == 204
    assert delete("m/versions/1").status_code == 409  # The pipeline has fallen back to it.
    assert "will break clients" in delete("m/versions/2").json()["error"]
    assert delete("m/versions/2", "false").status_code == 204
    assert "The pipeline 'p'" in delete("m/versions/1").json()["error"]
    assert "'p' will stop answering" in delete("p/versions/1").json()["error"]
    set_alias(get(), "spare", {"1": 100}, by="t")
    assert delete("m/aliases/spare").status_code == 204
    assert admin_client.delete("/api/models/m/versions/1/").status_code == 204
    assert [delete(name).status_code for name in "mpm"] == [409, 204, 204]


def test_a_limited_key_is_not_told_the_names_of_other_models(misfit, client):
    _, key = create_key(name="k", scopes=["manage"], model_names=["m"], by="t")
    refused = client.delete(
        "/api/models/m/?if_unused=1", headers={"Authorization": f"Bearer {key}"}
    )
    assert (refused.status_code, "'p'" in refused.text) == (409, False)


def test_a_pipelines_version_that_has_since_failed_is_passed_over_or_refused(upload):
    for name in "mn":
        upload(name=name, passes=True)
    for definition in (ONE, pipeline(node("a", "n", x="request.x"), y="a.y"), ONE):
        save(definition)
    delete_model(get("n"), by="t")
    with pytest.raises(Rejected, match=r"Version 2 now fails its check\. It calls 'n'"):
        set_alias(get("p"), "default", {"2": 100}, by="t")
    with pytest.raises(Rejected, match="Version 2 now fails its check"):
        roll_back(get("p"), expected={2: 100}, by="t")
    assert roll_back(get("p"), by="t").plan().live == {1: 100}


def test_a_status_is_serving_only_if_a_request_that_names_no_version_is_answered(upload):
    create_model(name="m", require_promotion=True, by="t")
    for amount in (1, 2):
        upload(amount, passes=True)
    assert (status("m").badge, status("m").serving) == ("not promoted", [2])
    assert status("m").status == "serving"
    set_alias(get(), "default", {"1": 100}, by="t")
    save(ONE)
    assert [status(name).status for name in "mp"] == ["serving", "serving"]
    assert [status(name, m1="failed").status for name in "mp"] == ["failed", "failed"]
    assert "It calls 'm', which is not serving." in status("p", m1="failed").problem
    assert status("m", m2="failed").status == "serving"


def test_a_second_rollback_goes_to_the_last_release_without_the_suspect_version(upload):
    def offered():
        return [each.to for each in get().plan().rollbacks]

    for amount in (1, 2):
        upload(amount, passes=True)
    for weights in ({"1": 100}, {"1": 90, "2": 10}):
        set_alias(get(), "default", weights, by="t")
    assert offered() == [{1: 100}]
    for weights in ({"1": 80, "2": 20}, {"2": 100}):
        set_alias(get(), "default", weights, by="t")
    assert offered() == [{1: 80, 2: 20}, {1: 100}]
    assert roll_back(get(), expected={1: 100}, by="t").plan().live == {1: 100}
    assert offered() == []


def test_history_says_what_was_live_and_what_is(upload):
    def details():
        return AuditEntry.objects.first().details

    def live(before, after):
        return {"before": {str(before): 100}, "after": {str(after): 100} if after else {}}

    for amount in (1, 2, 3):
        upload(amount, passes=True)
    roll_back(get(), by="t")
    assert details() == {"alias default": {"before": None, "after": {"2": 100}}, "live": live(3, 2)}
    delete_alias(get(), "default", by="t")
    assert details()["live"] == live(2, 3)
    delete_version(Version.objects.first(), by="t")
    assert details()["live"] == live(3, 2)
    update_model(get(), model_version_policy={"specific": {"versions": [1]}}, by="t")
    assert details()["live"] == live(2, 1)
    delete_model(get(), by="t")
    assert details() == {"versions": [1, 2], "live": live(1, None)}


def test_a_deleted_models_releases_stay_and_are_not_its_namesakes(upload, admin_client):
    def listed():
        return [
            e["versions"] for e in admin_client.get("/api/models/m/releases/").json()["results"]
        ]

    delete_model(upload(passes=True).version.model, by="t")
    assert listed() == [{}, {"1": 100}]
    upload(passes=True)
    assert listed() == [{"1": 100}]
    assert admin_client.get("/api/models/never/releases/").status_code == 404


def test_the_migration_fills_in_what_earlier_rows_lack(misfit):
    migration = import_module("registry.migrations.0002_releases_and_versions")
    Release.objects.update(name="")
    Version.objects.update(passed_with={})
    migration.name_releases(apps, None)
    migration.note_what_pipelines_call(apps, None)
    assert {each.name for each in Release.objects.all()} == {"m", "p"}
    assert get("p").versions.get().passed_with == {"m": 1}
