"""Jobs go to workers that have the model's device, whichever devices this machine has."""

from datetime import timedelta

import pytest
from django.utils import timezone

from registry import routing
from registry.contract import devices
from registry.models import Job, Replica, Worker
from registry.reports.status import Fleet
from registry.services import jobs, processes
from registry.services.models import create_model, update_model
from registry.snapshots import build_snapshot

PLAIN, ONE_GPU, TWO_GPUS, LAPTOP = FLEET = (
    ["CPU"],
    ["CPU", "GPU"],
    ["CPU", "GPU.0", "GPU.1"],
    ["CPU", "GPU", "NPU"],
)


@pytest.mark.parametrize(
    ("target", "present", "placements"),
    [
        ("GPU", PLAIN, []),
        ("GPU", TWO_GPUS, ["GPU"]),
        ("GPU.0", ONE_GPU, ["GPU.0"]),
        ("GPU.1", ONE_GPU, []),
        ("AUTO", LAPTOP, ["GPU", "CPU"]),
        ("AUTO", TWO_GPUS, ["GPU.1", "GPU.0", "CPU"]),
        ("AUTO:NPU,GPU,CPU", ONE_GPU, ["GPU", "CPU"]),
        ("AUTO:NPU,GPU", PLAIN, []),
        ("HETERO:GPU,CPU", ONE_GPU, ["HETERO:GPU,CPU"]),
        ("HETERO:GPU,CPU", PLAIN, []),
    ],
)
def test_placements(target, present, placements):
    assert devices.placements(target, present) == placements


@pytest.mark.parametrize(
    ("target", "takers"),
    [
        ("CPU", "0123"),
        ("GPU", "123"),
        ("GPU.0", "123"),
        ("GPU.1", "2"),
        ("NPU", "3"),
        ("AUTO", "2"),
        ("AUTO:NPU,CPU", "3"),
        ("AUTO:GPU.7,GPU,CPU", "123"),
        ("HETERO:CPU,GPU", "123"),
        ("HETERO:GPU,NPU", "3"),
    ],
)
def test_a_job_reaches_only_workers_that_can_run_it(target, takers):
    workers = {str(number): present for number, present in enumerate(FLEET)}
    queue = routing.check_queue(target, workers)
    assert "".join(n for n in workers if queue in routing.queues_of(n, workers[n])) == takers
    assert not routing.obstacle(target, workers, workers)


def test_a_worker_listens_on_one_queue_for_each_type_of_device():
    assert routing.queues_of("w", TWO_GPUS)[:-1] == ["warm-cpu", "warm-gpu", "import"]


def start(name, present, kind=Worker):
    state = {"revision": 0, "servables": []} if kind is Replica else {}
    processes.beat(kind, name, devices=dict.fromkeys(present, "a device"), **state)


@pytest.fixture
def sent(settings, django_capture_on_commit_callbacks):
    """The queues that a piece of work sends messages to."""

    def sent(work):
        before = set((settings.DATA_DIR / "broker").glob("*.msg"))
        with django_capture_on_commit_callbacks(execute=True):
            work()
        new = set((settings.DATA_DIR / "broker").glob("*.msg")) - before
        return [path.name.split(".")[-2] for path in new]

    return sent


def test_a_change_of_device_sends_a_waiting_job_elsewhere(upload, sent):
    start("plain", PLAIN)
    start("laptop", LAPTOP)
    assert sent(upload) == ["warm-cpu"]
    job = Job.objects.get()
    assert sent(lambda: update_model(job.version.model, by="t", target_device="NPU")) == [
        "warm-npu"
    ]

    assert jobs.claim(job.pk, worker="plain", present=PLAIN) is None  # With the first message.
    assert jobs.claim(job.pk, worker="laptop", present=LAPTOP).attempts == 1


@pytest.mark.parametrize(
    ("workers", "replicas", "target", "words"),
    [
        ([PLAIN, ONE_GPU], [], "NPU", "No worker has NPU. The workers' devices are: CPU, GPU."),
        ([ONE_GPU], [], "AUTO:NPU,GPU.1", "No worker has NPU or GPU.1."),
        ([ONE_GPU, ["CPU", "NPU"]], [], "HETERO:GPU,NPU", "No worker has GPU and NPU."),
        ([ONE_GPU], [PLAIN], "GPU", "No server has GPU. The servers' devices are: CPU."),
    ],
)
def test_a_device_that_nobody_has_fails_at_once_and_moves_nothing(
    upload, sent, workers, replicas, target, words
):
    model = upload(passes=True).version.model
    for kind, machines in ((Worker, workers), (Replica, replicas)):
        for number, present in enumerate(machines):
            start(str(number), present, kind)
    assert sent(lambda: update_model(model, by="test", target_device=target)) == []
    version = model.versions.get()
    assert (version.state, Job.objects.first().state) == ("ready", "failed")
    assert words in version.error
    assert build_snapshot().routes["m"].specs[1].source.settings.target_device == "CPU"


def test_a_job_outwaits_a_restart_of_its_only_worker_but_not_its_end(upload):
    start("plain", PLAIN)
    start("gpu", ONE_GPU)
    processes.leave(Worker, "gpu")
    create_model(name="m", target_device="GPU", by="test")
    version = upload().version
    jobs.resend_stalled()
    assert Job.objects.get().state == "queued"

    Worker.objects.filter(name="gpu").update(seen_at=timezone.now() - timedelta(minutes=6))
    jobs.resend_stalled(settled=False)  # As just after an outage, when nobody has reported yet.
    assert Job.objects.get().state == "queued"
    jobs.resend_stalled()
    version.refresh_from_db()
    assert (version.state, version.error[:18]) == ("failed", "No worker has GPU.")


def test_with_no_worker_yet_a_job_waits_and_says_so(upload, sent):
    create_model(name="m", target_device="GPU.1", by="test")
    assert sent(upload) == ["warm-gpu"]
    status = Fleet().version_status(Job.objects.get().version)
    assert (status.status, status.detail) == ("checking", "No worker is running.")
