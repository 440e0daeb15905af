"""What /metrics shows of the registry and the disks."""

import shutil
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from inference.dataplane.metrics.counters import Metrics
from inference.engine.lifecycle.pool import Pool
from inference.replica import health_reader
from registry.models import Job, Revision, Version, Worker
from registry.services import jobs, processes
from registry.services.keys import create_key
from registry.services.models import create_model, update_model
from registry.services.versions import delete_version
from registry.snapshots import build_snapshot
from tests.protocols.test_metrics import Scrape
from tests.registry.conftest import pass_job


@pytest.fixture
def pool(db):
    with closing(Pool()) as pool:
        yield pool


@pytest.fixture
def reader(pool):
    return health_reader.HealthReader(pool)


@pytest.fixture
def scrape(pool, reader, django_assert_num_queries):
    def look(read=True):
        if read:
            reader.read_registry()
        with django_assert_num_queries(0):
            return Scrape(Metrics(pool, reader.latest).read())

    return look


def test_lag_counts_the_changes_that_the_replica_has_not_read(pool, scrape):
    pool.apply(build_snapshot())
    assert scrape()("vinoteca_revision_lag") == 0
    for name in "ab":
        create_key(name=name, scopes=["read"], by="t")
    assert scrape()("vinoteca_revision_lag") == 2
    pool.apply(build_snapshot())
    assert scrape()("vinoteca_revision_lag") == 0


def test_a_worker_is_lost_only_if_it_fell_silent_lately_without_stopping(scrape):
    for name, seconds in {"a": 0, "b": 0, "silent": 60, "stopped": 0, "forgotten": 600}.items():
        processes.beat(Worker, name)
        Worker.objects.filter(name=name).update(seen_at=timezone.now() - timedelta(seconds=seconds))
    processes.leave(Worker, "stopped")
    assert [scrape()("vinoteca_workers", status=each) for each in ("live", "lost")] == [2, 1]


@pytest.mark.parametrize("remedy", ["upload", "retry", "delete", "disable", "remove"])
def test_a_failed_job_counts_until_somebody_deals_with_it(scrape, upload, remedy):
    def counts():
        return [scrape()("vinoteca_jobs", state=each) for each in ("queued", "running", "failed")]

    upload(1, passes=True)
    version, job, _ = upload(2)
    assert counts() == [1, 0, 0]
    claimed = jobs.claim(job.pk, worker="w")
    assert counts() == [0, 1, 0]
    jobs.fail(claimed, error="It is no model.")
    assert counts() == [0, 0, 1]
    {
        "upload": lambda: upload(3),
        "retry": lambda: jobs.retry(job, by="t"),
        "delete": lambda: delete_version(version, by="t"),
        "disable": lambda: update_model(version.model, by="t", enabled=False),
        "remove": lambda: Version.objects.filter(pk=version.pk).update(state="removed"),
    }[remedy]()
    assert counts()[2] == 0


def test_one_versions_check_does_not_make_up_for_anothers_of_the_same_change(scrape, upload):
    model = create_model(name="m", model_version_policy={"all": {}}, by="t")
    for amount in (1, 2):
        upload(amount, passes=True)
    update_model(model, by="t", batch_size="4")
    first, second = Job.objects.under_way().order_by("pk")
    jobs.fail(jobs.claim(first.pk, worker="w"), error="It has no batch axis.")
    pass_job(second)
    assert scrape()("vinoteca_jobs", state="failed") == 1
    upload(3)
    assert scrape()("vinoteca_jobs", state="failed") == 0


def test_a_database_that_fails_or_falls_silent_is_down_and_leaves_no_old_figures(
    scrape, reader, monkeypatch
):
    def shown():
        about = ("vinoteca_database", "vinoteca_revision", "vinoteca_workers", "vinoteca_jobs")
        return [(s.name, s.value) for s in scrape(read=False).samples if s.name.startswith(about)]

    def rename(old, new):
        connection.cursor().execute(f"ALTER TABLE {old} RENAME TO {new}")

    assert scrape()("vinoteca_database_up") == 1
    rename(Revision._meta.db_table, "gone")
    with pytest.raises(DatabaseError), transaction.atomic():
        reader.read_registry()
    assert shown() == [("vinoteca_database_up", 0)]
    rename("gone", Revision._meta.db_table)
    assert scrape()("vinoteca_database_up") == 1
    monkeypatch.setattr(health_reader, "STALE_SECONDS", 0)
    assert shown() == [("vinoteca_database_up", 0)]


def test_a_cache_folder_is_measured_before_it_exists(scrape, reader, settings, tmp_path):
    settings.CACHE_DIR = tmp_path / "not" / "yet"
    reader.read_disks()
    seen = scrape()
    for folder, path in {"data": settings.DATA_DIR, "cache": tmp_path}.items():
        size = seen("vinoteca_disk_size_bytes", folder=folder)
        assert 0 < seen("vinoteca_disk_free_bytes", folder=folder) < size
        assert size == shutil.disk_usage(path).total
