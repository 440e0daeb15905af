import pytest
from msgspec.structs import replace

from inference.engine.errors import NotReady
from inference.engine.execution.servable import Servable
from inference.engine.lifecycle.catalogue import Catalogue, Failure
from inference.protocols.tfs.status import config_status, model_status
from registry.contract.kinds import PIPELINE
from registry.contract.specs import Absence, Route, Snapshot
from registry.pipelines.definition import Blueprint, Definition
from tests import models
from tests.protocols.replica import serving


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return models.spec(models.adder(1), tmp_path_factory.mktemp("model"), "m")


def states(status):
    return [
        (each["version"], each["state"], *each["status"].values())
        for each in status["model_version_status"]
    ]


def test_every_state_has_its_name(spec):
    specs = {n: replace(spec, version=n, version_id=n) for n in range(1, 5)}
    absent = {
        4: Absence("Retired."),
        5: Absence("Retired."),
        6: Absence("Checking.", pending=True),
        10: Absence("Cut off.", failed=True),
    }
    loaded = {("m", n): Servable(specs[n]) for n in (1, 4)}
    route = Route({n: specs[n] for n in (1, 2, 3)}, absent)
    failures = {("m", 3): Failure(specs[3], "No room.", 0)}
    catalogue = Catalogue(Snapshot(0, {"m": route}), loaded, failures)
    assert states(config_status(catalogue, None)["m"]) == [
        ("1", "AVAILABLE", "OK", "OK"),
        ("2", "LOADING", "OK", "OK"),
        ("3", "LOADING", "UNKNOWN", "No room."),
        ("4", "UNLOADING", "OK", "OK"),
        ("5", "END", "OK", "OK"),
        ("6", "LOADING", "OK", "OK"),
        ("10", "LOADING", "UNKNOWN", "Cut off."),
    ]
    deleted = Catalogue(Snapshot(1), loaded, {})
    assert {state[1] for state in states(config_status(deleted, None)["m"])} == {"UNLOADING"}


def test_standby_is_available_and_a_failed_pipeline_has_its_own_code(spec):
    blueprint = Blueprint(Definition(inputs=[], nodes=[], outputs=[]))
    info = replace(spec.info, kind=PIPELINE, pipeline=blueprint)
    pipeline = replace(spec, name="p", version_id=2, info=info)
    routes = {
        "m": Route({1: spec}, on_demand=True),
        "p": Route({1: pipeline}),
        "empty": Route({}, problem="No such folder."),
    }
    catalogue = Catalogue(Snapshot(0, routes), {}, {("p", 1): Failure(pipeline, "A cycle.", 0)})
    status = config_status(catalogue, None)
    assert states(status["m"]) == [("1", "AVAILABLE", "OK", "OK")]
    assert states(status["p"]) == [("1", "LOADING", "FAILED_PRECONDITION", "A cycle.")]
    assert status["empty"] == {"model_version_status": [], "problem": "No such folder."}


def test_a_server_that_is_starting_does_not_deny_a_model():
    with pytest.raises(NotReady):
        model_status(Catalogue(Snapshot(), {}, {}), "m")


def test_the_shared_path_answers_both_kinds_of_client(spec):
    routes = {
        "m": Route({1: replace(spec, created=7)}, {2: Absence("Old.")}, aliases={"best": {1: 1}}),
        "team/broken": Route({}, {1: Absence("Cut off.", failed=True)}),
    }
    with serving(routes) as replica:
        both = replica.get("/v1/models/m").json()
        assert (both["id"], both["object"], both["created"]) == ("m", "model", 7)
        assert [state[1] for state in states(both)] == ["AVAILABLE", "END"]
        assert states(replica.get("/v1/models/m/versions/2").json()) == states(both)[1:]
        for alias in ("m/labels/best", "m@best", "m/labels/default"):
            assert states(replica.get(f"/v1/models/{alias}").json()) == states(both)[:1]

        broken = replica.get("/v1/models/team/broken").json()
        assert (broken["id"], states(broken)[0][3]) == ("team/broken", "Cut off.")
        assert [each["id"] for each in replica.get("/v1/models/").json()["data"]] == ["m"]
        for unknown in ("other", "m/versions/3", "m/labels/worst"):
            assert replica.get(f"/v1/models/{unknown}").status_code == 404
