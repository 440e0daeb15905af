"""Steps that the browser tests share."""


def expect(locator):
    from playwright.sync_api import expect  # Not installed for `make test`.

    return expect(locator)


def upload(page, name, files, into="#files"):
    page.goto("/admin/registry/model/add/")
    page.set_input_files(into, files)
    page.get_by_label("Model name").fill(name)
    page.get_by_role("button", name="Upload", exact=True).click()


def wait_until_serving(page):
    expect(page.locator("#model-status")).to_have_text("serving")
