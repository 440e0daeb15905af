"""What a release offered is offered by every later one."""

import pytest

from tests.data import surface
from tests.data.frozen import FOLDER, RELEASES


@pytest.mark.parametrize("release", RELEASES)
def test_no_route_flag_field_metric_export_or_task_has_gone(release):
    released = (FOLDER / f"{release}.txt").read_text("utf-8").splitlines()
    kinds = {line.split()[0] for line in released}
    assert kinds >= {"route", "flag", "field", "metric", "export", "task"}
    assert sorted(set(released) - set(surface.offered())) == []
