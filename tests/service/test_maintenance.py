"""The running service applies the config's time zone and enforces retention."""

from datetime import timedelta

import pytest

from device.domain.log_entry import LogEntry
from device.domain.time import get_utc_time
from device.service import maintenance
from device.storage.roster import Roster
from tests.roster_support import list_log_values, read_log
from tests.support import ADA, wait_until


@pytest.fixture
def service(threaded_service, monkeypatch, tmp_path):
    monkeypatch.setattr(maintenance, "CHECK_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr("device.hardware.clock.SYNCHRONISED_FLAG", tmp_path / "synchronized")
    return threaded_service


@pytest.fixture
def advance_days(monkeypatch):
    """A function that advances the date, and the running time unless the date only jumps."""
    offsets = {"date": 0, "running": 0}
    monkeypatch.setattr(maintenance, "get_utc_time", lambda: get_utc_time() + timedelta(offsets["date"]))
    monkeypatch.setattr(maintenance, "monotonic", lambda: offsets["running"] * 86_400)
    monkeypatch.setattr(maintenance, "RETENTION_INTERVAL_SECONDS", 0)

    def advance_offsets(day_count, *, is_jump=False):
        offsets["date"] += day_count
        offsets["running"] += 0 if is_jump else day_count

    return advance_offsets


def test_commands_follow_the_configs_time_zone(service):
    service.write_config('[access]\ntime_zone = "Asia/Kathmandu"')
    with service.run_service():
        wait_until(lambda: "+05:45" in service.cli("log"))


def test_status_announces_an_expiry_that_needs_running_time(service, advance_days):
    service.write_config("[access]\ntrust_clock = true")
    service.cli.enrol_people(Ada=ADA)
    service.cli("change", "Ada", "--retention-days", 30)
    advance_days(3650, is_jump=True)
    with service.run_service():
        wait_until(lambda: "Ada: to be erased in 7 days" in service.cli("status"))
        advance_days(-3650, is_jump=True)
        wait_until(lambda: "to be erased" not in service.cli("status"))
        advance_days(24)
        wait_until(lambda: "Ada: to be erased in 7 days" in service.cli("status"))
        advance_days(7)
        wait_until(lambda: not service.cli.list_people())
        assert "no administrator" in service.cli("status")
    assert list_log_values(service.cli, "actor", "--event", "removed") == ["retention"]


def test_log_entries_expire_by_age(service, advance_days):
    service.write_config("[access]\ntrust_clock = true\n[log]\nretention_days = 30")
    with Roster(service.state_directory) as roster:
        roster.log.add_entries([LogEntry(get_utc_time() - timedelta(40), "granted", "Ada", "iris")])
        with service.run_service():
            wait_until(lambda: roster.values.read_value("log_checkpoint"))
            assert read_log(service.cli, "--event", "granted")
            advance_days(1)
            wait_until(lambda: not read_log(service.cli, "--event", "granted"))
    assert read_log(service.cli, "--event", "started")


def test_window_and_lockout_reset_name_their_actor(service, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "grace")
    with service.run_service():
        service.cli("window")
        service.cli("clear-lockout")
        wait_until(lambda: list_log_values(service.cli, "event", "grace") == ["enrolment", "notice"])
