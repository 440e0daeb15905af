"""A disk that is full, and files that are damaged."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests import models
from tests.faults.probes import ZEROS, folder_of, gives, heavy, unload
from tests.server import VINOTECA, Server, tensor, wait_for

pytestmark = pytest.mark.full

SEVEN, EIGHT = np.float32(7.25).tobytes(), np.float32(8.25).tobytes()


def rewrite(path, content):
    path.chmod(0o644)
    path.write_bytes(content)


def test_a_full_disk_refuses_changes_and_leaves_serving_alone(tmp_path):
    (data := tmp_path / "data").mkdir()
    mount = f'mount -t tmpfs -o size=32m tmpfs "{data}" && exec "$@"'
    first, second = (models.save(heavy(amount, 4), tmp_path) for amount in (1, 2))
    with Server(data, program=["unshare", "-rm", "sh", "-c", mount, "sh", *VINOTECA]) as server:
        disk = Path(f"/proc/{server.process.pid}/root{data}")

        def leave_free(megabytes):
            with (disk / "filler").open("ab", buffering=0) as filler:
                with suppress(OSError):
                    while True:
                        filler.write(bytes(1 << 20))
                filler.truncate(filler.tell() - (megabytes << 20))

        def assert_refused(reply):
            assert (reply.status_code, reply.json()["code"]) == (507, "disk_full"), reply.text

        server.serve("m", first, load_on_demand=True)
        for megabytes in (6, 2):  # Room for the request but not for its files, and for neither.
            leave_free(megabytes)
            assert_refused(server.upload("m", second))
            assert not list((disk / "tmp").iterdir())

        for entry in disk.glob("cache/*/*/"):
            shutil.rmtree(entry)
        leave_free(0)
        assert_refused(server.api.patch("models/m/", json={"description": "a" * 1_500_000}))
        assert gives(server, "m", 1)  # It is compiled, with no room to keep that.
        assert not list(disk.glob("cache/*/*/*.blob"))

        (disk / "filler").unlink()
        assert server.upload("m", second).json()["version"] == 2
        wait_for(lambda: gives(server, "m", 2))
    assert "Traceback" not in server.log


def test_damaged_files_are_compiled_anew_or_refused_and_never_answer(victim, name, tmp_path):
    answer = [7.25, 1, 2, 3]
    victim.serve(name, models.save(models.adder(answer), tmp_path))
    folder = folder_of(victim, name)
    for damage in (lambda blob: blob.replace(SEVEN, EIGHT), lambda blob: blob[: len(blob) // 2]):
        unload(victim, name)
        (blob,) = (victim.data_dir / "cache" / folder).glob("*/*.blob")
        assert SEVEN in blob.read_bytes()
        rewrite(blob, damage(blob.read_bytes()))
        victim.change(name, enabled=True)
        assert victim.predict(name, ZEROS) == answer
        assert not victim.servables(name)[0]["from_cache"]

    unload(victim, name)
    good = (weights := victim.data_dir / "models" / folder / "model.bin").read_bytes()
    rewrite(weights, good.replace(SEVEN, EIGHT))
    assert "do not match their checksum" in victim.change(name, enabled=True)["error"]
    refused = victim.infer(name, tensor("x", ZEROS))
    assert (refused.status_code, "do not match their checksum" in refused.text) == (503, True)

    rewrite(weights, good)
    victim.api.post(f"models/{name}/reload/").raise_for_status()
    wait_for(lambda: victim.api.get(f"models/{name}/").json()["serving"])
    assert victim.predict(name, ZEROS) == answer
