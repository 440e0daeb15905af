import gc
import os
import re
import signal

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


# The fixtures that start a server for several modules, with the longest-running group first.
SHARED = ["server", "tight", "texts", "media", "stocked", "victim", "library"]


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Tests that share a fixture run in one process, so that it is set up once. These groups go
    first, and single tests keep every process busy until the end."""
    if os.environ.get("TEST_DATABASE_URL"):  # The other tests would only repeat themselves.
        items[:] = filter(_uses_database, items)
    groups = {item: _group(item) for item in items}
    for item, group in groups.items():
        if group and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(group))
    yield
    ranks = {group: rank for rank, group in enumerate(["daphne", *SHARED])} | {None: 99}
    items.sort(key=lambda item: ranks.get(groups[item], 98))


def _uses_database(item):
    return "_django_db_helper" in item.fixturenames or item.get_closest_marker("django_db")


def _group(item):
    if marker := item.get_closest_marker("xdist_group"):
        return marker.args[0]
    if hasattr(item, "callspec") and item.callspec.params.get("server") == "daphne":
        return "daphne"
    if shared := [name for name in SHARED if name in item.fixturenames]:
        return shared[-1]
    fixtures = item._fixtureinfo.name2fixturedefs.values()
    return item.module.__name__ if any(each[-1].scope == "module" for each in fixtures) else None


def pytest_configure():
    """Under nohup, or in a shell's background, the commands that tests interrupt would inherit an
    ignored signal. A handler is not inherited, so they get the default."""
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_finish():
    """A model's check collects garbage twice to measure memory. If that searched the objects of
    pytest and of every imported module, it would take a second."""
    gc.collect()
    gc.freeze()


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
    """For a test of the transport that starts a server of its own."""
    return request.param


@pytest.fixture(scope="session")
def server(request, tmp_path_factory):
    """One running Vinoteca that tests share; each uses models of its own. A test that is marked
    `on_both_servers` gets one on daphne too."""
    asgi_server = getattr(request, "param", None) or "uvicorn"
    flags = ["--server", asgi_server, "--max_request_bytes", 4_000_000]
    flags += ["--max_upload_bytes", 20_000_000]
    with Server(tmp_path_factory.mktemp("data"), *flags, grpc=True) as one:
        yield one


@pytest.fixture
def name(request):
    """A model name that no other test uses."""
    return re.sub(r"\W+", "-", request.node.name).strip("-")[:150]
