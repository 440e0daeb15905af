from datetime import timedelta

import pytest
from django.utils import timezone

from registry.errors import BadSetting, Rejected
from registry.importers import Incoming
from registry.models import AuditEntry, Job, Model, Replica, Revision, Version
from registry.reports.status import Fleet
from registry.services import jobs
from registry.services.models import delete_model, reload_model, update_model
from registry.services.queueing import queue_check
from registry.services.versions import add_version, delete_version
from registry.snapshots import RouteCache, build_snapshot
from registry.storage import store
from tests.registry.conftest import INFO, pass_job, report


def wanted(name="m"):
    return build_snapshot().routes[name].specs


def lapse(job):
    Job.objects.filter(pk=job.pk).update(lease_until=timezone.now() - timedelta(seconds=1))


def test_an_upload_commits_its_rows_history_and_revision_together(upload):
    version, job, created = upload()
    assert (version.number, version.state, job.state, created) == (1, "pending", "queued", True)
    assert [entry.action for entry in AuditEntry.objects.all()] == ["uploaded", "created"]
    assert Revision.current() > 0
    assert (store.files_dir(version.folder) / "model.bin").stat().st_size == 4


def test_a_refused_upload_leaves_nothing(db, tmp_path, settings):
    (tmp_path / "a.pt").write_bytes(b"1")
    settings.FILE_UPLOAD_TEMP_DIR = tmp_path / "tmp"  # Tests that never commit leave their marks.
    settings.FILE_UPLOAD_TEMP_DIR.mkdir()
    with pytest.raises(Rejected):
        add_version(name="m", files=[Incoming("a.pt", tmp_path / "a.pt")], by="test")
    assert not Model.objects.exists()
    assert not list(settings.FILE_UPLOAD_TEMP_DIR.iterdir())


def test_only_a_repeat_of_the_latest_upload_is_the_same_version(upload):
    results = [upload(amount) for amount in (1, 1, 2, 1)]
    assert [(r.version.number, r.created) for r in results] == [
        *[(1, True), (1, False)],
        *[(2, True), (3, True)],
    ]
    assert results[0].job == results[1].job


def test_repeating_a_failed_upload_tries_it_again(upload):
    first = upload()
    jobs.fail(jobs.claim(first.job.pk, worker="w"), error="out of memory")
    again = upload()
    assert (again.version.number, again.version.state, again.version.error) == (1, "pending", "")
    assert again.job != first.job


def test_a_deleted_version_frees_its_files_but_not_its_number(
    upload, django_capture_on_commit_callbacks
):
    version = upload(1).version
    with django_capture_on_commit_callbacks(execute=True):
        delete_version(version, by="test")
    assert not store.files_dir(version.folder).exists()
    assert upload(2).version.number == 2


def test_a_deleted_model_frees_its_files(upload, django_capture_on_commit_callbacks):
    version = upload().version
    with django_capture_on_commit_callbacks(execute=True):
        delete_model(version.model, by="test")
    assert not store.files_dir(version.folder).exists()
    assert not build_snapshot().routes


def test_settings_reach_replicas_only_through_a_passed_job(upload):
    model = upload(passes=True).version.model
    update_model(model, by="test", nireq=3)
    assert wanted()[1].source.settings.nireq == 0
    jobs.fail(jobs.claim(Job.objects.unfinished().get().pk, worker="w"), error="no")
    assert wanted()[1].source.settings.nireq == 0

    pass_job(*reload_model(model, by="test"))
    assert wanted()[1].source.settings.nireq == 3


def test_a_description_does_not_reload_the_model(upload):
    update_model(upload(passes=True).version.model, by="test", description="new")
    assert not Job.objects.unfinished().exists()


def test_an_older_version_meets_the_current_settings_when_it_is_wanted_again(upload):
    first, model = upload(1, passes=True).version, upload(2, passes=True).version.model
    update_model(model, by="test", nireq=2)
    pass_job(Job.objects.unfinished().get())
    update_model(model, by="test", model_version_policy={"all": {}})
    assert Job.objects.unfinished().get().version == first
    assert build_snapshot().routes["m"].held == {1}
    pass_job(Job.objects.unfinished().get())
    assert not build_snapshot().routes["m"].held


def test_a_deleted_models_report_does_not_count_for_its_namesake(upload):
    old = upload(passes=True).version
    report = {"version_id": old.pk, "job": old.passed_job, "state": "serving"}
    Replica.objects.create(name="r", revision=1, servables=[report], seen_at=timezone.now())
    assert Fleet().version_status(old).serving
    delete_model(old.model, by="test")
    assert not Fleet().version_status(upload(passes=True).version).serving


def test_a_policy_that_lost_its_version_is_reported_and_blocks_no_other_edit(upload):
    first = upload(1, passes=True).version
    update_model(first.model, by="test", model_version_policy={"specific": {"versions": [1]}})
    delete_version(first, by="test")
    model = upload(2, passes=True).version.model
    assert "policy (1) leaves it unloaded" in Fleet().model_status(model).problem
    assert not update_model(model, by="test", enabled=False).enabled


def test_neither_a_policy_nor_a_deletion_may_strand_ready_versions(upload):
    first, model = upload(1, passes=True).version, upload(2, passes=True).version.model
    with pytest.raises(BadSetting, match=r"nothing to serve\. Ready versions: 1, 2"):
        update_model(model, by="test", model_version_policy={"specific": {"versions": [9]}})
    update_model(model, by="test", model_version_policy={"specific": {"versions": [1]}})
    with pytest.raises(Rejected, match="Change the policy first"):
        delete_version(first, by="test")


def test_a_job_has_one_worker_until_its_lease_lapses(upload):
    job = upload().job
    first = jobs.claim(job.pk, worker="first")
    assert jobs.claim(job.pk, worker="second") is None
    lapse(job)
    second = jobs.claim(job.pk, worker="second")

    assert not jobs.renew(first)
    jobs.fail(first, error="too late to count")
    jobs.succeed(second, settings=second.version.model.settings, info=INFO)
    job.refresh_from_db()
    assert (job.state, job.worker, job.attempts) == ("succeeded", "second", 2)


def test_a_job_fails_after_three_dead_workers(upload):
    version, job, _ = upload()
    for _ in range(3):
        assert jobs.claim(job.pk, worker="w")
        lapse(job)
    assert jobs.claim(job.pk, worker="w") is None
    jobs.resend_stalled()
    version.refresh_from_db()
    assert version.state == "failed"
    assert "died during each of 3 attempts" in version.error


def test_a_lease_that_lapsed_in_an_outage_is_not_taken_for_a_death(upload):
    job = upload().job
    for _ in range(3):
        held = jobs.claim(job.pk, worker="w")
        lapse(job)
    jobs.resend_stalled(settled=False)
    assert jobs.renew(held)


def test_a_worker_that_is_told_to_stop_costs_no_attempt(upload):
    job = upload().job
    jobs.release(jobs.claim(job.pk, worker="w"))
    assert jobs.claim(job.pk, worker="w").attempts == 1


def test_a_slow_old_job_cannot_undo_a_newer_one(upload):
    version, job, _ = upload()
    slow = jobs.claim(job.pk, worker="slow")
    old_settings = slow.version.model.settings
    update_model(version.model, by="test", nireq=5)
    pass_job(Job.objects.get(state="queued"))
    jobs.succeed(slow, settings=old_settings, info=INFO)
    assert wanted()[1].source.settings.nireq == 5


def test_a_check_that_fails_while_a_status_is_read_is_not_taken_for_a_success(upload):
    version = upload(passes=True).version
    report("replica", version, state="serving", device="CPU")
    job = queue_check(version, by="test")
    read_before = Version.objects.get(pk=version.pk)
    jobs.fail(jobs.claim(job.pk, worker="test"), error="It does not fit.")
    assert not Fleet().version_status(read_before).settled
    assert "It does not fit." in Fleet().version_status(Version.objects.get(pk=version.pk)).detail


def test_a_snapshot_builds_again_only_the_models_that_changed(upload):
    for name in ("changed", "deleted", "renamed", "same"):
        upload(name=name, passes=True)
    cache = RouteCache()
    before = build_snapshot(cache).routes
    upload(2, name="changed", passes=True)
    upload(name="new")
    Model.objects.filter(name="renamed").update(name="other")
    Model.objects.filter(name="deleted").delete()
    after = build_snapshot(cache).routes
    assert after == build_snapshot().routes
    assert [name for name in after if after[name] is before.get(name)] == ["same"]
