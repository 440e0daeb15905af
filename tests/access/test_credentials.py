"""When a service cannot be used, what we log and answer holds none of its credentials."""

import socket
import subprocess
import uuid

import pytest

from registry.errors import Rejected
from registry.ovms import remote
from registry.storage.credentials import without_credentials
from tests.server import VINOTECA, environment, wait_for

SECRET = "not-for-the-log"


@pytest.fixture
def refusing():
    """An address of ours at which every connection is refused."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.full
@pytest.mark.parametrize("reader", ["storage", "config file"])
@pytest.mark.parametrize(
    "mistake",
    [
        {"AWS_SESSION_TOKEN": f"{SECRET}\n"},  # As `echo` writes a Kubernetes secret.
        {"AWS_ACCESS_KEY_ID": f"{SECRET}\n"},
        {"AWS_ENDPOINT_URL": f"http://me:{SECRET}-2@ADDRESS"},
    ],
    ids=lambda mistake: next(iter(mistake)),
)
def test_an_s3_error_holds_no_credentials(monkeypatch, settings, refusing, reader, mistake):
    from registry.storage import bucket  # It needs the extra `s3`.

    variables = {
        "AWS_ENDPOINT_URL": "http://ADDRESS",
        "AWS_ACCESS_KEY_ID": "an-id",
        "AWS_SECRET_ACCESS_KEY": f"key-{SECRET}",
        "AWS_MAX_ATTEMPTS": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in (variables | mistake).items():
        monkeypatch.setenv(name, value.replace("ADDRESS", refusing))
    monkeypatch.setenv(
        "S3_ENDPOINT", (variables | mistake)["AWS_ENDPOINT_URL"].replace("ADDRESS", refusing)
    )
    settings.STORAGE = f"s3://{uuid.uuid4().hex}"  # A client is kept for each.
    with pytest.raises(Rejected) as refusal:
        bucket.check() if reader == "storage" else remote.folders(settings.STORAGE)
    assert SECRET not in str(refusal.value)


def test_a_password_in_a_url_is_taken_out_even_if_it_has_a_slash():
    error = f"Invalid endpoint: http://me:a/{SECRET}@store:9000 for me@home"
    assert without_credentials(error) == "Invalid endpoint: http://***@store:9000 for me@home"


@pytest.mark.full
def test_a_worker_without_its_redis_logs_no_password(refusing, tmp_path):
    command = [*VINOTECA, "worker", "--data_dir", tmp_path, "--log_level", "TRACE"]
    variables, log = environment(REDIS_URL=f"redis://:{SECRET}@{refusing}/0"), tmp_path / "output"
    with (
        log.open("wb") as file,
        subprocess.Popen(command, env=variables, stdout=file, stderr=file) as worker,
    ):
        try:
            wait_for(lambda: "Cannot connect to redis://" in log.read_text("utf-8"))
        finally:
            worker.terminate()
    assert SECRET not in log.read_text("utf-8")
