from playwright.sync_api import expect

from device.operations.people import add_person
from tests.browser.support import (
    choose_file,
    click_button,
    confirm_action,
    download_file,
    expect_alert,
    expect_text,
    fill_fields,
)
from tests.console.support import PASSWORD
from tests.support import PASSPHRASE, build_negated_model


def test_checks_run_and_a_model_is_installed_and_rolled_back(page, enrolled_roster):
    page.goto("/system")
    click_button(page, "Run the checks")
    expect_text(page, "passes its self-test; 6 templates")
    form = page.get_by_role("region", name="Install a model")
    for content, text in [
        (b"not a model", "not an Earis model"),
        (build_negated_model().to_bytes(), "installed negated for iris, and re-encoded 2 people"),
    ]:
        choose_file(form, content)
        confirm_action(page, "Install")
        expect_text(page, text)
    confirm_action(page, "Roll back")
    expect_text(page, "Iris: the starter model")


def test_backup_is_downloaded_and_restored_after_a_list_of_what_would_be_lost(page, roster):
    add_person(roster, "Ada")
    page.goto("/system")
    form = page.get_by_role("region", name="Back up")
    fill_fields(form, passphrase=PASSPHRASE, repeated_passphrase=PASSPHRASE + "!")
    click_button(page, "Download a backup")
    expect_alert(page, "the two passphrases differ")
    fill_fields(form, passphrase=PASSPHRASE, repeated_passphrase=PASSPHRASE)
    backup = download_file(page, page.get_by_role("button", name="Download a backup"))
    add_person(roster, "Bo")
    form = page.get_by_role("region", name="Restore")
    for passphrase, is_replacing, text in [
        (PASSWORD, True, "the passphrase is wrong"),
        (PASSPHRASE, False, "would lose Bo"),
        (PASSPHRASE, True, "restored 1 person"),
    ]:
        choose_file(form, backup)
        fill_fields(form, passphrase=passphrase)
        form.get_by_label("Replace the people").set_checked(is_replacing)
        confirm_action(page, "Restore")
        expect_text(page, text)
    assert [each.name for each in roster.list_people()] == ["Ada"]


def test_viewer_signs_in_by_keyboard_sees_no_controls_and_is_revoked(page, open_page):
    page.goto("/operators")
    fill_fields(page.get_by_role("region", name="Add an operator"), name="volunteer", password=PASSWORD)
    click_button(page, "Add the operator")
    expect_text(page, "volunteer can now sign in.")

    viewer = open_page()
    viewer.goto("/hours")
    expect(viewer.get_by_label("Name")).to_be_focused()
    viewer.keyboard.type("volunteer")
    viewer.keyboard.press("Tab")
    viewer.keyboard.type(f"{PASSWORD}\n")
    viewer.wait_for_url("**/hours")
    for path in ("/hours", "/system", "/"):
        viewer.goto(path)
        expect(viewer.get_by_role("button")).to_have_count(0)

    page.reload()
    confirm_action(page, "Revoke")
    viewer.wait_for_url("**/sign-in*")
