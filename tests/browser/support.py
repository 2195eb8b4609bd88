"""Steps that several pages share."""

from playwright.sync_api import expect

from tests.console.support import PASSWORD


def click_button(scope, label):
    scope.get_by_role("button", name=label, exact=True).click()


def confirm_action(page, label, scope=None):
    """Click a button, and then its twin in the question that it raises."""
    click_button(scope or page, label)
    click_button(page.get_by_role("dialog"), label)


def fill_fields(scope, **values_by_name):
    for name, value in values_by_name.items():
        scope.locator(f"[name={name}]:not([type=hidden])").fill(value)


def choose_file(scope, content):
    scope.locator("[type=file]").set_input_files(
        {"name": "file", "mimeType": "text/plain", "buffer": content}
    )


def download_file(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def expect_text(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def expect_alert(page, text):
    expect(page.get_by_role("alert")).to_contain_text(text)


def claim_console(page, code):
    fill_fields(page, code=code, name="owner", password=PASSWORD, repeated_password=PASSWORD)
    click_button(page, "Claim")
