"""Every page, at a phone's width and a desktop's, in both colour schemes."""

import subprocess
import sys

from device.console.pages import ENDPOINTS
from device.operations.hours import set_schedule
from device.operations.people import add_person
from tests.browser.support import claim_console, click_button, expect_text
from tests.console.support import HOSTILE_NAME

LIST_PROBLEMS = """() => {
    const parseColour = (text) => text.match(/[\\d.]+/g).map(Number);
    const computeLuminance = (colour) => [0.2126, 0.7152, 0.0722].reduce(
        (sum, weight, index) => sum + weight * ((colour[index] / 255 + 0.055) / 1.055) ** 2.4, 0.05);
    const findBackground = (element) => {
        const colour = parseColour(getComputedStyle(element).backgroundColor);
        return colour[3] === 0 ? findBackground(element.parentElement) : colour;
    };
    const problems = document.documentElement.scrollWidth > innerWidth ? ["too wide"] : [];
    for (const element of document.querySelectorAll("body *")) {
        const isField = element.matches("input, select, textarea") && element.checkVisibility();
        const hasLabel = element.labels?.length || element.ariaLabel;
        if (isField && !hasLabel) problems.push(`no label: ${element.name}`);
        if (element.matches("img[src=x]")) problems.push("a name became markup");
        if ([...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) {
            const ratio = computeLuminance(parseColour(getComputedStyle(element).color))
                / computeLuminance(findBackground(element));
            if (Math.max(ratio, 1 / ratio) < 4.5) problems.push(`low contrast: ${element.textContent}`);
        }
    }
    return problems;
}"""


def check_layout(page):
    for width, scheme in [(340, "dark"), (1280, "light")]:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(LIST_PROBLEMS) == [], (page.url, width)


def test_pages_fit_with_labelled_fields_readable_text_and_names_as_text(page, door, populated_roster):
    name = HOSTILE_NAME.ljust(200, "w")
    set_schedule(populated_roster, name, ["always"])
    person = add_person(populated_roster, name, group=name, consent=name, card=1)
    door.set_input("tamper", True)
    for endpoint in ENDPOINTS:
        if endpoint.method == "GET" and not endpoint.is_polled and "." not in endpoint.path:
            assert page.goto(endpoint.path.replace(":int", "").format(person_id=person.id, number=1)).ok
            check_layout(page)


def test_make_console_prints_a_code_and_makes_people_walk_up(browser):
    command = [sys.executable, "-m", "trainer.console_demo"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        browser.new_context() as context,
    ):
        try:
            console_url, code, simulator_url = (process.stdout.readline().split()[1] for _ in range(3))
            page, simulator = context.new_page(), context.new_page()
            page.goto(console_url)
            claim_console(page, code)
            page.get_by_role("link", name="Door", exact=True).click()
            simulator.goto(simulator_url)
            click_button(simulator, "Synthetic 02, who is suspended")
            expect_text(page, "Synthetic 02 suspended")
        finally:
            process.terminate()
    assert process.returncode == 0
