import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from device.console import throttle
from device.service.console import one_time_code, operators, sessions
from device.service.console.accounts import Accounts, create_account
from tests.console.support import PASSWORD, get_text, open_roster
from tests.support import DeviceCli, read_all_bytes

NEW_PASSWORD = "another long password"


@pytest.fixture
def advance_time(monkeypatch):
    offsets = []
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(offsets))
    for module in (one_time_code, operators, sessions, throttle):
        monkeypatch.setattr(module, "time", clock)
    return offsets.append


@pytest.fixture
def real_hasher(remove_delays, monkeypatch):
    monkeypatch.undo()


def test_there_is_no_default_account_and_a_code_works_once(door, open_browser):
    browser = open_browser()
    assert browser.get("/").url.path == "/claim"
    assert "the code is wrong" in browser.claim_console("").text
    cli = DeviceCli(door.state_directory.parent)
    output = cli("console", "code", "--config", door.config_path)
    address, code = (line.split()[1] for line in output.splitlines())
    assert address == f"http://127.0.0.1:{door.config.console.port}/claim"
    for _ in range(throttle.MAX_ADDRESS_FAILURE_COUNT):  # these are not guesses
        assert "12 to 256 characters" in browser.claim_console(code, password="short").text
    cookie = browser.client.cookies["earis"]
    assert browser.claim_console(code.lower().replace("-", " ")).url.path == "/camera"
    assert browser.client.cookies["earis"] != cookie
    assert "the code is wrong" in open_browser().claim_console(code, "other").text


def test_code_expires(door, open_browser, advance_time):
    code = door.issue_code()
    advance_time(60 * one_time_code.CODE_MINUTES)
    assert open_browser().claim_console(code).status_code == 400


def test_code_resets_a_password_and_ends_that_accounts_sessions(door, owner, open_browser):
    assert open_browser().claim_console(door.issue_code(), "Owner", NEW_PASSWORD).url.path == "/"
    assert not owner.is_signed_in()
    assert owner.sign_in("owner").status_code == 400
    assert owner.sign_in("owner", NEW_PASSWORD).status_code == 200


def test_failed_sign_ins_are_throttled_and_logged_without_what_was_typed(
    door, owner, open_browser, advance_time
):
    guesser = open_browser("192.0.2.1")
    texts = [get_text(guesser.sign_in(name, "wrong")) for name in ["owner", "my secret"] * 2 + ["owner"]]
    assert all("the name or the password is wrong" in text for text in texts)
    assert guesser.sign_in("owner").status_code == 429
    assert open_browser("192.0.2.2").sign_in("owner").status_code == 200
    advance_time(throttle.WINDOW_SECONDS)
    assert guesser.sign_in("owner").status_code == 200
    with open_roster(door) as roster:
        assert sum(each.count for each in roster.log.search_entries("refused from 192.0.2.1")) == 5
    assert b"my secret" not in read_all_bytes(door.state_directory)


def test_guesses_from_many_addresses_are_limited_but_do_not_block_a_known_one(owner, open_browser):
    statuses = [open_browser(f"192.0.2.{index}").sign_in("owner", "wrong").status_code for index in range(21)]
    assert statuses == [400] * throttle.MAX_TOTAL_FAILURE_COUNT + [429]
    assert open_browser().sign_in("owner").status_code == 200


def test_polling_does_not_keep_a_session_open(owner, advance_time):
    advance_time(sessions.MAX_IDLE_SECONDS - 60)
    assert owner.get("/door/status").status_code == 200
    advance_time(60)
    assert owner.get("/door/status").status_code == 401


def test_active_session_ends_at_its_maximum_age(owner, advance_time):
    for _ in range(sessions.MAX_AGE_SECONDS // 1800):
        assert owner.is_signed_in()
        advance_time(1800)
    assert not owner.is_signed_in()


def test_copied_cookie_is_useless_after_sign_out(owner, open_browser):
    cookie = owner.client.cookies["earis"]
    owner.submit_form("/sign-out")
    assert open_browser().get("/door/status", headers={"Cookie": f"earis={cookie}"}).status_code == 401


@pytest.mark.parametrize(
    "forms",
    [
        [("remove", {})],
        [("change", {"role": "viewer"})],
        [("change", {"role": "manager"})],
        [("change", {"role": "viewer"}), ("change", {"role": "manager"})],
        [("change", {"role": "manager", "password": NEW_PASSWORD})],
        [("revoke-session", {"number": "2"})],
    ],
)
def test_owner_ends_another_operators_session(door, owner, add_operator, forms):
    manager = add_operator("manager")
    for action, fields in forms:
        owner.submit_form(f"/operators/{action}", name="manager", **fields)
    assert not manager.is_signed_in()
    with open_roster(door) as roster:
        entry = roster.log.search_entries(event="operator")[-1]
    assert (entry.actor, entry.detail.split(":")[0]) == ("owner (console)", "manager")


def test_last_owner_stays_and_names_are_unique(owner):
    assert "only owner" in owner.post_form("/operators/remove", name="owner").text
    assert "only owner" in owner.post_form("/operators/change", name="owner", role="viewer").text
    assert (
        "already named"
        in owner.post_form("/operators/add", name=" OWNER", role="viewer", password=PASSWORD).text
    )


def test_password_change_needs_the_old_one_and_ends_other_sessions(add_operator, open_browser):
    viewer, other = add_operator("viewer"), open_browser()
    other.sign_in("viewer")
    fields = {"password": NEW_PASSWORD, "repeated_password": NEW_PASSWORD}
    assert viewer.post_form("/account", current_password="wrong", **fields).status_code == 400
    viewer.submit_form("/account", current_password=PASSWORD, **fields)
    assert (viewer.is_signed_in(), other.is_signed_in()) == (True, False)


def test_damaged_accounts_admit_nobody_until_a_code_is_used(door, open_browser):
    (door.state_directory / "operators.json").write_bytes(b'{"accounts": [\xff')
    browser = open_browser()
    assert "is damaged" in browser.sign_in("owner").text
    assert browser.claim_console(door.issue_code()).status_code == 200


def test_password_is_stored_as_a_slow_hash_in_a_private_file(tmp_path, real_hasher):
    Accounts(tmp_path).add_account(create_account("owner", "owner", PASSWORD))
    path = tmp_path / "operators.json"
    assert "$argon2id$v=19$m=32768,t=3,p=1$" in path.read_text()
    assert (PASSWORD in path.read_text(), path.stat().st_mode & 0o777) == (False, 0o600)


def test_accounts_of_release_0_9_still_sign_in(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "compatibility/formats/5/operators.json", tmp_path)
    assert Accounts(tmp_path).verify_password("viewer", PASSWORD).role == "viewer"
