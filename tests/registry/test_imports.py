"""An import job's place among versions and checks."""

import stat
import threading

import pytest

from inference.jobs.importing import convert_extra
from inference.jobs.lease import Lease
from registry.errors import Rejected
from registry.importers import Incoming
from registry.models import Job, Version
from registry.services import jobs
from registry.services.models import update_model
from registry.services.versions import add_version
from registry.storage import store


@pytest.fixture
def add(db, tmp_path):
    def add(files, **options):
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        incoming = [Incoming(name, tmp_path / name) for name in files]
        return add_version(name="m", files=incoming, by="test", **options)

    return add


SAVED = {"config.json": "{}", "model.safetensors": "0"}


def run(job):
    Lease(jobs.claim(job.pk, worker="test"), threading.Event()).run()
    job.version.refresh_from_db()
    return job.version


def test_without_the_extra_the_message_gives_the_command_and_a_repeat_tries_again(add, monkeypatch):
    monkeypatch.setattr(convert_extra, "distributions", lambda name: [])
    version = run(add(SAVED).job)
    assert version.state == "failed"
    assert "-m pip install 'vinoteca[convert]'" in version.error
    again = add(SAVED)
    assert (again.created, again.job.kind, again.version.state) == (False, "import", "pending")


def test_another_weight_format_is_another_version(add):
    assert [add(SAVED, weight_format=f).version.number for f in ("", "int4", "int4")] == [1, 2, 2]
    with pytest.raises(Rejected, match="only to safetensors"):
        add({"m.gguf": "GGUF"}, weight_format="int4")


def test_a_change_of_settings_does_not_start_a_running_import_again(add):
    upload = add(SAVED)
    jobs.claim(upload.job.pk, worker="test")
    update_model(upload.version.model, by="test", max_num_seqs=2)
    assert Job.objects.count() == 1


def test_a_stored_gguf_file_can_be_opened_as_openvino_genai_does(add):
    version = add({"m.GGUF": "GGUF"}).version
    assert (store.files_dir(version.folder) / "m.gguf").stat().st_mode & stat.S_IWUSR


def test_what_a_killed_import_left_goes_with_the_next_attempt_or_the_version(add, settings):
    folder = add(SAVED).version.folder
    for ending in (lambda: store.staging(folder).__enter__(), lambda: store.discard(folder)):
        (left := settings.FILE_UPLOAD_TEMP_DIR / f"{folder.hex}left").mkdir()
        ending()
        assert not left.exists()


@pytest.mark.parametrize(
    ("columns", "initial"),
    [
        ({"import_options": {"weight_format": "int4"}}, {"weight_format": "int4"}),
        (
            {"format": "ONNX", "entry": "onnx/small.onnx"},
            {"file": "onnx/small.onnx"},
        ),  # From 0.1.0.
    ],
)
def test_the_pull_form_starts_from_the_last_pull(admin_client, upload, columns, initial):
    Version.objects.filter(pk=upload().version.pk).update(source="team/m", **columns)
    query = {"name": "m", "source": "team/m"}
    form = admin_client.get("/admin/registry/model/pull/", query).context["form"]
    assert form.initial == query | initial
