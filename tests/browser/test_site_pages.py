"""The pages at a door of a site."""

import pytest

from device.domain.log_entry import LogEntry
from device.domain.person_state import Link
from device.domain.time import get_utc_time
from device.operations.duplicates import mark_duplicates
from device.operations.hours import set_schedule
from device.operations.people import add_person
from tests.browser.support import click_button, confirm_action, expect_text
from tests.browser.test_enrolment import start_enrolment
from tests.browser.test_layout import check_layout
from tests.console.site import MARKUP_DOOR_NAME, SITE_TABLE, FakeSite
from tests.console.support import HOSTILE_NAME, create_door
from tests.support import ADA
from trainer.synthetic.scenes import create_live_eye_scene


@pytest.fixture
def stopped_door():
    with create_door("remote_unlock = true", tables=SITE_TABLE) as door:
        yield door


@pytest.fixture(autouse=True)
def site(stopped_door, monkeypatch):
    return FakeSite(stopped_door, monkeypatch)


def test_operator_locks_the_site_down_limits_a_group_and_combines_duplicates(page, site, roster):
    set_schedule(roster, "staff", ["always"])
    ada, other = add_person(roster, "Ada", group="staff"), add_person(roster, HOSTILE_NAME.ljust(200, "w"))
    mark_duplicates(roster, {(ada.id, other.id): Link.MATCHED})
    roster.log.merge_entries([LogEntry(get_utc_time(), "granted", "Ada", "", ada.id, door=MARKUP_DOOR_NAME)])
    page.goto("/")
    site.cut_off_door("back")
    expect_text(page, "cut off 3 changes behind")
    confirm_action(page, "Lock down the site")
    expect_text(page, "Not yet confirmed by back.")
    check_layout(page)
    confirm_action(page, "End the site's lockdown")
    expect_text(page, "The site's lockdown has ended.")

    page.goto("/hours")
    page.get_by_text("Change the doors").click()
    page.get_by_label("front").uncheck()
    check_layout(page)
    click_button(page, "Limit to these doors")
    expect_text(page, f"Doors: back, {MARKUP_DOOR_NAME} denied at this door")
    page.get_by_text("Change the doors").click()
    confirm_action(page, "Allow all doors")
    expect_text(page, "Doors: all")

    page.goto("/log")
    page.get_by_label("Door", exact=True).select_option(MARKUP_DOOR_NAME)
    click_button(page, "Filter")
    page.wait_for_url("**/log?*")
    check_layout(page)
    page.get_by_role("link", name="Ada").click()
    expect_text(page, "Possible duplicate")
    check_layout(page)
    page.get_by_role("button", name="Combine with").click()
    click_button(page.get_by_role("dialog"), "Combine")
    expect_text(page, "Ada now has one record.")


def test_enrolment_says_which_doors_have_confirmed_it(page, door, site):
    page.goto("/enrol")
    start_enrolment(page, "Ada")
    site.cut_off_door("back")
    door.scene = create_live_eye_scene(ADA)
    expect_text(page, "Enrolled. Now test it Not yet confirmed by back.")
