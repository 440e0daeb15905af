"""From SQLite and a folder to PostgreSQL and S3, under a running server, and back."""

import subprocess
import sys
from contextlib import closing

import pytest

from registry.models import AuditEntry, Release
from tests import models
from tests.data.frozen import RELEASES, assert_all_is_there, thaw
from tests.data.states import contents, restore
from tests.server import Server, environment, run

pytestmark = pytest.mark.full

_READ_BESIDE_A_WRITER = """
from concurrent.futures import ThreadPoolExecutor
from vinoteca import bootstrap
bootstrap.setup(migrate=True)
from registry.models import Model
from registry.consistent_reads import consistent_read
from registry.services.models import create_model
with consistent_read(), ThreadPoolExecutor() as writer:
    before = Model.objects.count()
    writer.submit(create_model, name="meanwhile", by="test").result()
    assert Model.objects.count() == before
assert Model.objects.count() == before + 1
"""


def assert_reads_one_moment(data_dir, **variables):
    variables = environment(VINOTECA_DATA_DIR=str(data_dir), **variables)
    subprocess.run([sys.executable, "-c", _READ_BESIDE_A_WRITER], env=variables, check=True)


def test_rows_are_read_from_sqlite_as_at_one_moment_and_hold_up_no_change(tmp_path):
    thaw(RELEASES[-1], tmp_path)
    assert_reads_one_moment(tmp_path / "data")


def test_a_registry_moves_to_postgresql_and_s3_and_back(transactional_db, tmp_path):
    from tests.cluster.stack import Stack  # It needs boto3, which `make test` does not install.

    metadata, there, back = thaw(RELEASES[-1], tmp_path), tmp_path / "backup.zip", tmp_path / "back"
    (tmp_path / "stack").mkdir()
    with Stack(tmp_path / "stack", s3=True) as stack:
        stack.start_backends()
        shared = {"DATABASE_URL": stack.database_url(), **stack.storage}

        def command(*arguments):  # As on a machine of its own.
            result = run(*arguments, "--data_dir", tmp_path / "elsewhere", **shared)
            assert result.returncode == 0, result.stderr

        with Server(tmp_path / "server", "--no_worker", **shared) as server:
            command("restore", there)
            command("backup", back)
            assert_all_is_there(server, metadata)
            # Each of these takes an id from a sequence that the restore had to advance.
            assert server.upload("new", models.save(models.adder(1), tmp_path)).status_code == 202
            with closing(server.log_in()) as admin:
                user = {"username": "new", "password": "a new password", "groups": ["viewer"]}
                assert admin.post("/api/users/", json=user).status_code == 201
        assert_reads_one_moment(tmp_path / "elsewhere", **shared)

    restore(there)
    expected = contents()
    restore(back)
    # Each restore has disabled the config file's model at a time of its own, and recorded that.
    unlike = dict.fromkeys((AuditEntry, Release))
    assert contents() | unlike == expected | unlike
