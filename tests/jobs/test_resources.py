"""Which steps of jobs wait for which others."""

import threading
from contextlib import ExitStack, suppress

import pytest

from inference.jobs import resources
from inference.jobs.lease import Interrupted, Lease
from inference.jobs.resources import conversion_slot, download_slot, exclusive_cpu, shared_cpu
from registry.models import Job


def waits(acquire):
    """A worker that is shutting down gives up as soon as it would have to wait."""
    (stopping := threading.Event()).set()
    with suppress(Interrupted), acquire(Lease(Job(), stopping)):
        return False
    return True


def hold(acquire):
    return acquire(Lease(Job(), threading.Event()))


@pytest.mark.parametrize(
    ("held", "blocked"),
    [
        (download_slot, []),
        (conversion_slot, [conversion_slot]),
        (shared_cpu, [exclusive_cpu]),
        (exclusive_cpu, [shared_cpu, exclusive_cpu]),
    ],
)
def test_only_what_must_not_overlap_waits(held, blocked):
    every = download_slot, conversion_slot, shared_cpu, exclusive_cpu
    with hold(held):
        assert list(filter(waits, every)) == blocked
    assert not any(map(waits, every))


def test_downloads_have_a_limit():
    with ExitStack() as slots:
        for _ in range(resources.MAX_DOWNLOADS):
            slots.push(hold(download_slot))
        assert waits(download_slot)


def test_a_waiting_check_goes_before_a_tunings_next_trial():
    trial, job, seen = hold(exclusive_cpu), Job(step="Starting"), []

    class EndsTheTrial(threading.Event):
        def is_set(self):  # The check asks this while it waits.
            trial.close()
            seen.append((job.step, waits(exclusive_cpu)))
            return False

    with shared_cpu(Lease(job, EndsTheTrial())):
        assert (seen, job.step) == ([("Waiting for a measurement to end", True)], "Starting")
