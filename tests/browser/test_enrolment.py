"""The first visit, the Camera page and enrolment."""

from playwright.sync_api import expect

from tests.browser.support import claim_console, click_button, expect_alert, expect_text, fill_fields
from tests.support import ADA, get_eye_image
from trainer.synthetic.scenes import create_live_eye_scene, create_photograph_scene

COUNT_OUTLINE_PIXELS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, index) => index % 4 === 0 && data[index + 1] - red > 100).length;
}"""


def start_enrolment(page, name):
    fill_fields(page, name=name)
    click_button(page, "Add and continue")
    fill_fields(page, consent="signed form")
    page.get_by_label("They are at the door").check()
    page.get_by_label("Make them the administrator").check()
    click_button(page, "Start")
    expect_text(page, "Capturing")


def test_first_visit_on_a_phone_leads_to_a_tested_enrolment(open_page, door, roster):
    page = open_page(viewport={"width": 390, "height": 800})
    page.goto("/")
    claim_console(page, "WRONG")
    expect_alert(page, "the code is wrong")
    expect(page.get_by_label("Your name")).to_have_value("owner")
    claim_console(page, door.issue_code())
    expect_text(page, "no eye found")
    page.get_by_role("link", name="Next: enrol someone").click()
    start_enrolment(page, "Ada")
    door.scene = create_live_eye_scene(ADA)
    expect_text(page, "Eye: live, and captured")
    expect_text(page, "The test passed: the door recognised Ada.")
    person = roster.get_person("Ada")
    assert (person.modalities, person.consent, person.administrator) == (("iris",), "signed form", True)


def test_photograph_is_not_enrolled(page, door, roster):
    page.goto("/enrol")
    start_enrolment(page, "Ada")
    door.scene = create_photograph_scene(get_eye_image(ADA, 0), seed=0)
    expect(page.locator("#rejections")).to_contain_text("light")
    click_button(page, "Stop")
    expect_text(page, "The enrolment is stopped.")
    assert roster.get_person("Ada").modalities == ()


def test_live_view_draws_boundaries_and_follows_a_trial_of_the_focus(page, door):
    door.scene = create_live_eye_scene(ADA)
    expect_text(page, "good: sharp")
    assert page.locator("canvas").evaluate(COUNT_OUTLINE_PIXELS) > 200
    fill_fields(page, focus_cm="32")
    click_button(page, "Try")
    expect(page.locator("pre")).to_contain_text("[camera]\nfocus_cm = 32")
    expect_text(page, "out of focus")
    focus, minimum, peak = (float(page.inner_text(f"[data-{name}]")) for name in ("focus", "minimum", "peak"))
    assert focus < minimum < peak
    click_button(page, "Back to the config")
    expect_text(page, "good: sharp")


def test_hidden_page_requests_no_frames(page):
    expect_text(page, "no eye found")
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    requests = []
    page.on("request", requests.append)
    page.wait_for_timeout(1000)
    assert len(requests) <= 1  # one may have been under way
