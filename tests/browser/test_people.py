import json
from datetime import date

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
from tests.console.support import HOSTILE_NAME
from tests.support import wait_until


def test_list_is_searched_filtered_and_paged(page, populated_roster):
    page.goto("/people")
    names = page.get_by_role("rowheader")
    expect(names).to_have_count(50)
    page.get_by_role("link", name="Next").click()
    expect(names).to_have_count(10)
    page.get_by_label("Status").select_option("suspended")
    click_button(page, "Search")
    expect(names).to_have_text(["Synthetic 02"])
    page.get_by_label("Name or card").fill("nobody")
    page.keyboard.press("Enter")
    expect_text(page, "Nobody matches")
    expect(page.get_by_label("Status")).to_have_value("suspended")


def test_person_is_added_with_the_card_just_read_then_suspended_and_erased(page, door, roster):
    page.goto("/people")
    expect_text(page, "Nobody is listed yet")
    page.get_by_role("link", name="Add a person").click()
    click_button(page, "Use the card just read")
    expect_text(page, "hold the card to the reader first")
    door.present_card(12 << 16 | 3456)
    wait_until(lambda: roster.log.search_entries(event="denied"))
    click_button(page, "Use the card just read")
    expect(page.get_by_label("Card")).to_have_value("12:3456")

    fill_fields(page, name=HOSTILE_NAME, valid_from="2020-01-02", valid_until="2020-01-01")
    click_button(page, "Add")
    expect_alert(page, "is before valid_from")
    expect(page.get_by_label("Name")).to_have_value(HOSTILE_NAME)
    fill_fields(page, valid_until="2099-01-01")
    click_button(page, "Add")
    expect(page.get_by_role("heading", level=1)).to_contain_text(HOSTILE_NAME)
    person = roster.get_person(HOSTILE_NAME)
    assert (person.card, person.valid_until) == (12 << 16 | 3456, date(2099, 1, 1))

    fill_fields(page, card="", group="staff")
    click_button(page, "Save")
    expect_text(page, "unknown group 'staff'")
    assert roster.log.search_entries(event="changed")[-1].detail == "group: staff, card: None"
    confirm_action(page, "Suspend")
    expect_text(page, f"{HOSTILE_NAME} is suspended.")
    click_button(page, "Erase")
    expect(page.get_by_role("dialog")).to_contain_text(HOSTILE_NAME)
    click_button(page, "Cancel")
    click_button(page, "Resume")
    expect_text(page, "is no longer suspended.")
    confirm_action(page, "Erase")
    expect_text(page, "The person is erased")
    assert roster.is_empty()
    page.goto(f"/people/{person.id}")
    expect_alert(page, "there is no such person")


def test_guest_code_is_shown_once_and_opens_the_door_until_revoked(page, door, roster):
    page.goto(f"/people/{add_person(roster, 'Ada').id}")
    fill_fields(page, duration="soon")
    click_button(page, "Make a keypad code")
    expect_alert(page, "'soon' is not a duration")
    fill_fields(page, duration="4 hours")
    click_button(page, "Make a keypad code")
    door.type_code(code := page.inner_text(".guest-code"))
    wait_until(lambda: roster.log.search_entries(event="granted"))
    page.reload()
    assert code not in page.content()
    confirm_action(page, "Revoke the code")
    expect_text(page, "The guest code no longer works.")

    page.get_by_role("link", name="Data report").click()
    report = json.loads(download_file(page, page.get_by_role("link", name="Download")))
    assert (report["person"]["code_expires"], report["log"][0]["event"]) == (None, "added")


def test_spreadsheet_is_previewed_imported_and_exported(page, roster):
    page.goto("/people/import")
    content = b"name;valid_until\nAda;01/02/2099\n"
    choose_file(page, content)
    click_button(page, "Preview")
    expect_alert(page, "row 2, column valid_until: '01/02/2099' is ambiguous")
    choose_file(page, content)
    page.get_by_label("Date order").select_option("dmy")
    click_button(page, "Preview")
    expect_text(page, "add Ada: valid_until 2099-02-01")
    assert roster.is_empty()
    click_button(page, "Import")
    expect_text(page, "Imported: 1 added")
    assert b"Ada,,,,2099-02-01" in download_file(page, page.get_by_role("link", name="Export"))

    page.goto("/people/import")
    choose_file(page, bytes(16 * 2**20 + 1))
    assert "limit of 16 MiB" in page.locator("[type=file]").evaluate("input => input.validationMessage")
