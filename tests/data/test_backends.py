"""From SQLite and a folder to PostgreSQL and S3, under a running server, and back."""

from contextlib import closing

import pytest

from registry.models import AuditEntry, Release
from tests import models
from tests.data.frozen import RELEASES, assert_all_is_there, thaw
from tests.data.states import contents, restore
from tests.server import Server, run

pytestmark = pytest.mark.full


def test_a_registry_moves_to_postgresql_and_s3_and_back(transactional_db, tmp_path):
    from tests.cluster.stack import Stack  # It needs boto3, which `make test` does not install.

    facts, there, back = thaw(RELEASES[-1], tmp_path), tmp_path / "backup.zip", tmp_path / "back"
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
            assert_all_is_there(server, facts)
            # Each of these takes an id from a sequence that the restore had to advance.
            assert server.upload("new", models.save(models.adder(1), tmp_path)).status_code == 202
            with closing(server.log_in()) as admin:
                user = {"username": "new", "password": "a new password", "groups": ["viewer"]}
                assert admin.post("/api/users/", json=user).status_code == 201

    restore(there)
    expected = contents()
    restore(back)
    # Each restore has disabled the config file's model at a time of its own, and recorded that.
    unlike = dict.fromkeys((AuditEntry, Release))
    assert contents() | unlike == expected | unlike
