"""`vinoteca.Server` follows the planner that test_handover.py tries through the registry."""

import json
import shutil

import pytest

from registry.ovms.planner import relevant_errors
from tests import models
from tests.ovms.files import config, look, put, touch
from vinoteca.embedded.checks import Checks
from vinoteca.embedded.routes import Routes

M = {"name": "m"}
ONLY_2 = {"model_version_policy": {"specific": {"versions": [2]}}}


@pytest.fixture
def apply(tmp_path):
    """Applies the given entries, and returns the routes. Version 2 of m serves at first."""
    routes, now = Routes(Checks(tmp_path / "scratch", None, "", 0)), {}

    def apply(*entries, changing=()):
        now.update(routes.of(look(tmp_path, *entries), now, changing))
        return now

    for number in (1, 2):
        put(tmp_path / f"m/{number}", models.adder(number))
    assert [*apply(M)["m"].specs] == [2]
    return apply


def test_a_deleted_version_serves_until_its_successor_is_copied_and_checked(apply, tmp_path):
    shutil.rmtree(tmp_path / "m/2")
    touch(tmp_path, "m/3/broken.onnx")
    assert [*apply(M, changing={str(tmp_path / "m/3")})["m"].specs] == [2]
    route = apply(M)["m"]
    assert [*route.specs] == [1] and route.absent[3].failed and not route.absent[2].failed
    put(tmp_path / "m/4", models.adder(4))
    assert not apply(M)["m"].absent[3].failed  # It would not serve now, even if it passed.


def test_a_new_path_with_nothing_to_serve_is_a_problem_until_it_is_undone(apply, tmp_path):
    (tmp_path / "new").mkdir()
    for _ in range(2):
        route = apply(M | {"base_path": "new"})["m"]
        assert [*route.specs] == [2] and "no version that its policy serves" in route.problem
    assert not apply(M)["m"].problem


def test_removing_the_only_folder_that_the_policy_names_unloads_it(apply, tmp_path):
    apply(M | ONLY_2)
    shutil.rmtree(tmp_path / "m/2")
    route = apply(M | ONLY_2)["m"]
    assert not route.specs and not route.problem


def test_a_bad_subconfig_keeps_its_models(apply, tmp_path):
    put(tmp_path / "outer/1", models.adder(1))
    subconfig = tmp_path / "outer/subconfig.json"
    subconfig.write_text(json.dumps(config({"name": "inner", "base_path": "../m"})))
    apply({"name": "outer"})
    subconfig.write_text("{")
    assert [*apply({"name": "outer"})["inner"].specs] == [2]
    assert not apply()["inner"].enabled


def test_only_the_errors_of_versions_that_could_serve_fail_a_reload(tmp_path):
    touch(tmp_path, "m/1/m.onnx", "m/2/m.onnx", "m/3/m.onnx")
    (tmp_path / "m/4").mkdir()
    errors = {1: "old", 2: "", 3: "cut off", 4: "no model"}
    assert relevant_errors(look(tmp_path, M).entries["m"], errors, {2}) == ["cut off"]
