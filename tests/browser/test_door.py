from playwright.sync_api import expect

from tests.browser.support import click_button, confirm_action, expect_alert, expect_text


def test_controls_drive_the_lock_and_the_log_names_the_operator(page, door):
    page.goto("/")
    click_button(page, "Unlock")
    page.keyboard.press("Escape")
    confirm_action(page, "Lock down")
    expect_text(page, "The door is in lockdown.")
    expect(page.get_by_role("button", name="Unlock")).to_have_count(0)
    confirm_action(page, "End the lockdown")
    expect_text(page, "The door is back to normal.")
    expect(page.locator("#events")).not_to_contain_text("unlocked")

    page.get_by_label("How long to hold open").select_option(label="2 hours")
    confirm_action(page, "Hold open")
    expect_text(page, "Held open, 1h 59m")
    assert door.is_active("relay")
    confirm_action(page, "Stop holding open")
    expect(page.get_by_role("heading", name="Locked", exact=True)).to_be_visible()
    confirm_action(page, "Unlock")
    expect(page.locator("#events")).to_contain_text("command by owner (console)")


def test_alarms_and_lockouts_appear_live_with_their_remedies(page, door):
    page.goto("/")
    door.set_input("tamper", True)
    expect_text(page, "Alarm: tamper. The enclosure is open")
    for card in range(5):
        door.present_card(card)
    expect_text(page, "Locked out; failed attempts: 5")
    click_button(page, "Clear the lockout")
    expect_text(page, "The lockout is cleared.")
    expect(page.locator("#state")).not_to_contain_text("Locked out")


def test_camera_fault_has_a_remedy_and_blanks_the_live_view(page, door):
    def fail_capture(_outputs, _time):
        raise OSError

    door.scene = fail_capture
    expect_text(page, "the camera failed with OSError")
    page.goto("/")
    expect_text(page, "Check the camera's cable")


def test_page_says_when_it_is_out_of_date_and_asks_to_sign_in_after_a_restart(page, door, service):
    page.goto("/")
    service.close()
    expect_alert(page, "This page is out of date: the door's service does not respond")
    assert page.request.get("/people").status == 503
    service.enter_context(door.run_service())
    page.wait_for_url("**/sign-in*")
