"""What the log and a model's page say of where, and how, a model runs."""

import logging

import pytest
from msgspec.structs import replace

from inference.engine import machine
from inference.replica import follower
from registry.contract.specs import GenerationMetadata
from registry.models import Model, Replica
from registry.services import jobs
from tests.registry.conftest import INFO, report

WITH_GPU = {"CPU": "Xeon", "GPU": "Arc B580"}
NOTE = "The server has GPU (Arc B580), but the default device is the CPU."


def page(client, version):
    return client.get(f"/admin/registry/model/{version.model_id}/change/").text


@pytest.mark.parametrize(("present", "said"), [(WITH_GPU, True), ({"CPU": "", "NPU": ""}, False)])
def test_the_log_names_a_gpu_that_the_default_leaves_unused(monkeypatch, caplog, present, said):
    monkeypatch.setattr(machine, "present_devices", lambda: present)
    monkeypatch.setattr(follower.logger, "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, follower.logger.name):
        follower._log_machine()
    assert (NOTE in caplog.text, "GPU" in caplog.text) == (said, said)


def test_a_models_page_names_a_gpu_that_it_leaves_unused(admin_client, upload):
    version = upload(passes=True).version
    report("replica", version, state="serving", device="CPU")
    assert 'id="model-gpu"' not in page(admin_client, version)
    Replica.objects.update(devices=WITH_GPU)
    assert NOTE in page(admin_client, version)
    Model.objects.update(target_device="AUTO")
    assert NOTE not in page(admin_client, version)


def test_a_models_page_says_what_the_plain_pipeline_cannot_do(admin_client, upload):
    added = upload()
    metadata = GenerationMetadata(
        context_length=8, stop_token_ids=(), unbatched="it runs on an NPU"
    )
    info = replace(INFO, kind="generation", generation=metadata)
    job = jobs.claim(added.job.pk, worker="test")
    jobs.succeed(job, settings=added.version.model.settings, info=info)
    added.version.refresh_from_db()
    report("replica", added.version, state="serving", device="NPU")
    text = page(admin_client, added.version)
    for words in ("batching, because it runs on an NPU", "beam search", "generated one at a time"):
        assert words in text
