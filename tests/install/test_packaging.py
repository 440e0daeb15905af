import re
import shutil
import sys

import pytest

from tests.checkouts import call, clone
from tests.server import Server, tensor

pytestmark = pytest.mark.release


def test_a_wheel_built_from_a_git_url_serves_outside_the_checkout(tmp_path):
    repository = clone(tmp_path / "repository")
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    pip = [tmp_path / "venv/bin/pip", "--quiet"]
    call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{repository.as_uri()}")
    # With the newest dependencies that its bounds allow. Every other test has the pinned ones.
    call(*pip, "install", "--no-compile", *tmp_path.glob("*.whl"))
    shutil.rmtree(repository)

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "inference.py").write_text("raise SystemExit('a script of the user was imported')")
    program = [tmp_path / "venv/bin/vinoteca"]
    with Server(tmp_path / "data", "--example", program=program, cwd=elsewhere) as server:
        assert server.settled("models/example/")["serving"] == [1]
        reply = server.infer("example", tensor("celsius", [100])).json()
        assert reply["outputs"][0]["data"] == [212]

        admin, assets = server.log_in(), set()
        for path in ("/admin/registry/model/add/", "/admin/registry/model/1/change/", "/api/"):
            page = admin.get(path)
            assert page.status_code == 200
            assets.update(re.findall(r'"(/static/[^"]+)"', page.text))
        assert {"/static/registry/upload.js", "/static/registry/admin.css"} < assets
        assert {admin.get(asset).status_code for asset in assets} == {200}
    shutil.rmtree(tmp_path / "venv")
