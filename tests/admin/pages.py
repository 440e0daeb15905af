"""Steps that the browser tests share."""

from urllib.parse import urlencode


def expect(locator):
    from playwright.sync_api import expect  # Not installed for `make test`.

    return expect(locator)


def upload(page, name, files, into="#files"):
    """As from Upload a version, which asks no question if the model exists."""
    page.goto(f"/admin/registry/model/add/?{urlencode({'name': name})}")
    page.set_input_files(into, files)
    page.get_by_role("button", name="Upload", exact=True).click()


def wait_until_serving(page):
    expect(page.locator("#model-status")).to_have_text("serving")
