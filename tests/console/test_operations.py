"""The console's changes, where they involve more than the operation that the command line shares."""

import csv
import io
import re
import sys
import time
from pathlib import Path

import pytest

from device import operations
from device.console.client import call_service
from device.console.requests import GetEnrolment
from device.console.templating import REMEDIES
from device.operations.guest_codes import issue_guest_code
from device.operations.people import add_person, change_person
from device.service.console import jobs, live_view, server
from tests.console.support import HOSTILE_NAME, get_text, open_roster
from tests.support import PASSPHRASE, wait_until
from trainer.synthetic.ears import render_ear


def test_saving_a_person_keeps_what_someone_else_changed_meanwhile(door, owner):
    with open_roster(door) as roster:
        person = add_person(roster, "Ada", card=5, administrator=True)
        change_person(roster, "Ada", card=None, administrator=False, suspended=True)
        shown = {"name": "Ada", "card": "0:5", "administrator": "yes"}
        owner.submit_form(
            f"/people/{person.id}", consent="form", **shown, **{f"shown_{k}": shown[k] for k in shown}
        )
        saved = roster.get_person("Ada")
        assert (saved.consent, saved.card, saved.administrator, saved.suspended) == (
            "form",
            None,
            False,
            True,
        )
        assert roster.log.search_entries(event="changed")[-1].actor == "owner (console)"


def test_names_stay_text_in_downloads(owner):
    owner.submit_form("/people/new", name=HOSTILE_NAME)
    for path, column in [("/people.csv", "name"), ("/log.csv?event=added", "person")]:
        [row] = csv.DictReader(io.StringIO(owner.get(path).content.decode("utf-8-sig")))
        assert row[column] == f"'{HOSTILE_NAME}"


def preview_import(operator, content):
    return re.search(r'name="digest" value="(\w+)"', operator.submit_form("/people/import", content).text)[1]


def test_only_the_previewed_file_is_imported(door, owner):
    digests = [preview_import(owner, content) for content in (b"name\nAda\n", b"name\nBo\n")]
    owner.submit_form("/people/import/apply", digest=digests[1])
    assert "out of date" in owner.post_form("/people/import/apply", digest=digests[0]).text
    with open_roster(door) as roster:
        [entry] = roster.log.search_entries(event="added")
    assert (entry.person, entry.actor) == ("Bo", "owner (console)")


def test_import_does_not_give_back_a_card_that_was_revoked_after_its_preview(door, owner):
    with open_roster(door) as roster:
        add_person(roster, "Ada", card=5)
        digest = preview_import(owner, b"name,card\nAda,5\nBo,6\n")
        change_person(roster, "Ada", card=None)
        assert "changed since the preview" in owner.post_form("/people/import/apply", digest=digest).text
        assert [(each.name, each.card) for each in roster.list_people()] == [("Ada", None)]


def test_stale_page_does_not_end_a_lockdown(owner):
    owner.submit_form("/door/mode", mode="lockdown", shown_mode="open")
    text = get_text(owner.post_form("/door/mode", mode="normal", shown_mode="open"))
    assert ("has just changed" in text, "Mode Lockdown" in text) == (True, True)


def test_stop_ends_only_its_own_enrolment_and_a_retry_can_withdraw_the_role(door, owner):
    with open_roster(door) as roster:
        path = f"/enrol/{add_person(roster, 'Ada').id}"
        owner.submit_form(path, consent="form", is_present="true", is_administrator="true")
        assert "under way" in owner.post_form(path, consent="form", is_present="true").text
        assert re.search(
            'name="is_administrator" value="true" checked', owner.submit_form(f"{path}/1/stop").text
        )
        owner.submit_form(path, consent="form", is_present="true")
        assert "already ended" in owner.post_form(f"{path}/1/stop").text
        assert "Capturing" in owner.get(f"{path}/2/progress").text
        assert not roster.get_person("Ada").administrator


def test_card_does_not_pass_the_test_of_an_enrolment(door, owner):
    with open_roster(door) as roster:
        person = add_person(roster, "Ada")
        for event, detail in [("enrolled", ""), ("granted", "card and iris"), ("granted", "card")]:
            roster.log.record_change(event, person, detail)
    view = call_service(door.config.console.socket, owner.client.cookies["earis"], GetEnrolment(person.id))
    assert [each.detail for each in view.attempts] == ["card and iris"]


def test_expired_guest_code_can_be_replaced(door, owner):
    with open_roster(door) as roster:
        person, _ = issue_guest_code(roster, "Ada", time.time() + 0.1)
    wait_until(lambda: "last code expired" in owner.get(f"/people/{person.id}").text)


def test_remedies_are_worded_for_the_console(door, owner):
    source = "".join(path.read_text() for path in Path(operations.__file__).parent.rglob("*.py"))
    assert [text for text in REMEDIES if text not in source] == []
    owner.submit_form("/people/new", name="Ada", card="5")
    assert "clear it on their page first" in owner.post_form("/people/new", name="Bo", card="5").text
    assert "since: missing, or not valid" in owner.get("/log?since=20277-01-01").text


def test_owner_signs_in_and_restores_a_damaged_roster(door, owner, open_browser):
    owner.submit_form("/people/new", name="Ada")
    backup = owner.submit_form(
        "/system/backup", passphrase=PASSPHRASE, repeated_passphrase=PASSPHRASE
    ).content
    (door.state_directory / "damaged").write_bytes(b"not a database" * 100)
    (door.state_directory / "damaged").replace(door.state_directory / "roster.db")
    browser = open_browser()
    assert browser.sign_in("owner").status_code == 200
    assert "is damaged" in browser.get("/system").text
    assert (
        "restored 1 person"
        in browser.submit_form("/system/restore", backup, passphrase=PASSPHRASE, replace="yes").text
    )
    assert "Ada" in browser.get("/people").text
    assert "by owner (console)" in get_text(browser.get("/log?event=restored"))


def test_killed_job_is_reported_and_frees_its_slot(owner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_COMMAND", [sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"])
        assert "was killed" in owner.get("/people.csv").text
    assert owner.get("/people.csv").status_code == 200


def test_camera_trial_is_validated_and_ends_once_nobody_watches(door, owner, monkeypatch):
    def read_brightness():
        return owner.get("/camera/iris/frame").json()["analysis"]["brightness"]

    settings = {"modality": "iris", "focus_cm": "20", "exposure_us": "0"}
    for gain in ("65", "nan", "much"):
        assert "not a number within its range" in owner.post_form("/camera", gain=gain, **settings).text
    assert "gain = 0.5" in owner.submit_form("/camera", gain="0.5", **settings).text
    wait_until(lambda: read_brightness() == 64)
    monkeypatch.setattr(live_view, "TRIAL_TIMEOUT_SECONDS", 0)
    wait_until(lambda: read_brightness() == 128)
    assert "To keep these" not in owner.get("/camera").text


def test_frames_are_analysed_only_on_request(owner, monkeypatch):
    analyse_frame, calls = live_view.analyse_frame, []
    monkeypatch.setattr(live_view, "analyse_frame", lambda *each: calls.append(1) or analyse_frame(*each))
    owner.get("/camera")
    owner.get("/camera/iris/frame")
    time.sleep(0.5)
    assert calls == [1]
    assert "does not use the ear" in owner.get("/camera/ear/frame").text


def test_requests_beyond_a_burst_are_delayed(owner, monkeypatch):
    delays = []
    monkeypatch.setattr(server, "MAX_LOAD", 1e-9)
    monkeypatch.setattr(server, "time", type("Clock", (), {**vars(time), "sleep": delays.append}))
    for _ in range(3):
        owner.get("/door/status")
    assert (delays[0], delays[-1]) == (0, server.MAX_DELAY_SECONDS)


ACCESS_LINES = (
    'time_zone = "Asia/Kathmandu"\nholidays = [2099-12-25]\nschedules = { staff = ["mon 09:00-10:00"] }'
)


@pytest.mark.parametrize("door", [{"access_lines": ACCESS_LINES}], indirect=True)
def test_pages_follow_the_configs_time_zone_and_hours(owner):
    assert '+05:45">' in owner.get("/log").text
    page = owner.get("/hours").text
    assert ("Mon: 09:00 to 10:00" in page, "25 Dec 2099" in page) == (True, True)
    assert ("/hours/schedule" in page, "/hours/add-holidays" in page) == (False, False)


@pytest.mark.parametrize("door", [{"tables": 'recognition = { policy = "either" }'}], indirect=True)
def test_live_view_measures_the_focus_of_a_sharp_ear_and_of_a_rejected_one(door, owner):
    def wait_for_analysis(advice):
        def read_analysis():
            analysis = owner.get("/camera/ear/frame").json()["analysis"]
            return analysis["advice"].startswith(advice) and analysis

        return wait_until(read_analysis, 30)

    ear = render_ear(1, 0)
    door.scene = lambda *_: ear
    sharp = wait_for_analysis("good")
    owner.submit_form("/camera", modality="ear", focus_cm="100", exposure_us="0", gain="0")
    blurred = wait_for_analysis("focus")
    assert blurred["focus"] < blurred["min_focus"] < sharp["focus"]
    assert len(blurred["outlines"]) == len(sharp["outlines"]) > 0
    assert "Ear size" in owner.get("/camera?modality=ear").text
