from datetime import date

from playwright.sync_api import expect

from tests.browser.support import (
    click_button,
    confirm_action,
    download_file,
    expect_alert,
    expect_text,
    fill_fields,
)


def test_hours_are_drawn_changed_and_deleted(page, roster):
    page.goto("/hours")
    expect_text(page, "No group has hours yet")
    fill_fields(page, group="R&D", periods="mon-fri 9:00-5:00")
    click_button(page, "Add the group")
    expect_alert(page, "is ambiguous")
    expect(page.get_by_label("Periods")).to_have_value("mon-fri 9:00-5:00")
    fill_fields(page, periods="mon-fri 9am-5pm")
    click_button(page, "Add the group")
    group = page.get_by_role("region", name="R&D")
    expect(group.get_by_role("img", name="Fri: 09:00 to 17:00")).to_be_visible()

    group.get_by_text("Change").click()
    fill_fields(group, periods="sat 22:00-02:00 next day\nfunday")
    click_button(group, "Save")
    expect_alert(page, "'funday' is not a period")
    expect(group.get_by_label("Periods")).to_have_value("sat 22:00-02:00 next day\nfunday")
    fill_fields(group, periods="sat 22:00-02:00 next day")
    click_button(group, "Save")
    expect(group.get_by_role("img", name="Sun: 00:00 to 02:00")).to_be_visible()
    group.get_by_text("Change").click()
    confirm_action(page, "Delete")
    expect_text(page, "No group has hours yet")
    assert roster.hours.read_hours().schedules == {}


def test_holidays_are_added_and_removed(page, roster):
    page.goto("/hours")
    fill_fields(page, first_day="2099-12-26", last_day="2099-12-25")
    click_button(page, "Add the holiday")
    expect_alert(page, "is not a range")
    fill_fields(page, last_day="2099-12-27")
    click_button(page, "Add the holiday")
    click_button(page, "Remove 26 Dec 2099")
    click_button(page.get_by_role("dialog"), "Remove")
    expect_text(page, "The holiday is removed.")
    assert roster.hours.read_hours().holidays == {date(2099, 12, 27)}


def test_log_is_charted_filtered_and_downloaded(page, populated_roster):
    page.goto("/log")
    expect(page.get_by_role("group", name="by day").get_by_role("img", include_hidden=True)).to_have_count(30)
    fill_fields(page, person="Synthetic 0")
    click_button(page, "Filter")
    expect_alert(page, "several names contain")
    fill_fields(page, person="Synthetic 03")
    page.get_by_label("Event", exact=True).select_option("granted")
    click_button(page, "Filter")
    entry_count = len(populated_roster.log.search_entries(person_name="Synthetic 03", event="granted"))
    expect(page.locator(".entries li")).to_have_count(entry_count)
    content = download_file(page, page.get_by_role("link", name="Download CSV"))
    assert content.count(b"\n") - 1 == content.count(b",granted,Synthetic 03,") == entry_count > 0
    fill_fields(page, until="2001-01-01")
    click_button(page, "Filter")
    expect_text(page, "No entry matches")
