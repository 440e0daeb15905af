"""From a model's page to an optimized version and the offer to roll it out, in a browser."""

import numpy as np
import pytest

from tests import models
from tests.admin.pages import expect
from tests.optimization.test_job import ROWS, with_an_outlier
from tests.quality import files

pytestmark = pytest.mark.full


def test_an_optimized_version_is_shown_beside_its_original(page, default_server, tmp_path):
    default_server.serve("wide", models.save(with_an_outlier(), tmp_path))
    page.goto("/admin/registry/model/")
    page.get_by_role("link", name="wide").first.click()
    page.get_by_role("link", name="Optimize").click()
    page.get_by_role("button", name="Optimize").click()
    expect(page.get_by_text("Name a test set")).to_be_visible()

    np.savez(tmp_path / "set.npz", x=ROWS)
    files.send(default_server, "wide", tmp_path / "set.npz").raise_for_status()
    page.goto(page.url)
    page.get_by_label("Most drop").fill("100")
    page.get_by_label("Least speed").fill("0")
    page.get_by_role("button", name="Optimize").click()
    expect(page.locator("#summary")).to_contain_text("agrees with the original on")
    expect(page.get_by_role("link", name="Roll out", exact=True)).to_be_visible()
    page.get_by_role("link", name="← wide").click()
    expect(page.get_by_role("link", name="Optimized from version 1")).to_be_visible()
