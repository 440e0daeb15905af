import os
import re

import pytest
from hypothesis import HealthCheck, settings

from tests.server import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server run in one process, so that it starts once."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "default_server" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("default"))
        elif "tight" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("tight"))
        elif "asgi_server" in parameters:
            item.add_marker(pytest.mark.xdist_group(parameters["asgi_server"]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _forbid_skip((yield), allowed=item.get_closest_marker("accelerator"))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield), allowed=False)


def _forbid_skip(report, allowed):
    if report.skipped and os.environ.get("CI") and not allowed:
        report.outcome = "failed"
        report.longrepr = f"Only tests that need a GPU or NPU may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", params=["uvicorn", "daphne"])
def asgi_server(request):
    return request.param


@pytest.fixture(scope="session")
def server(asgi_server, tmp_path_factory):
    """One running Vinoteca that tests share; each uses models of its own."""
    flags = ["--server", asgi_server, "--max_request_bytes", 4_000_000]
    flags += ["--max_upload_bytes", 20_000_000]
    with Server(tmp_path_factory.mktemp("data"), *flags, grpc=True) as one:
        yield one


@pytest.fixture
def name(request):
    """A model name that no other test uses."""
    return re.sub(r"\W+", "-", request.node.name).strip("-")[:150]
