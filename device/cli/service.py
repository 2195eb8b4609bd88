"""`device run`, `check`, `status`, `window` and `clear-lockout`."""

from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.options import PATH, config_option, force_option, json_option
from device.cli.output import format_access_mode, print_line, print_table

if TYPE_CHECKING:
    from device.service.control_socket import ServiceStatus


@click.command("run")
@config_option
@click.pass_obj
def run_door(state_directory: Path, config_path: Path) -> None:
    """Run the door until stopped."""
    import logging
    import signal

    from device.hardware.clock import SystemClock
    from device.service.config import read_config
    from device.service.daemon import run_service

    logging.basicConfig(format="%(message)s")
    logging.getLogger("device").setLevel(logging.INFO)
    clock = SystemClock()
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: clock.stop_event.set())
    run_service(read_config(config_path), state_directory, clock)


@click.command("check")
@config_option
@click.option(
    "--save", "image_path", type=PATH, metavar="IMAGE", help="Save a frame, with its detections drawn."
)
@force_option
@click.pass_obj
def check_door(state_directory: Path, config_path: Path, image_path: Path | None, force: bool) -> None:
    """Test the config, roster, models, pins and cameras, without opening the door."""
    from device.service import diagnostics
    from device.service.config import read_config

    config = read_config(config_path)
    results = list(diagnostics.check_door(config, state_directory, image_path, force=force))
    print_table(results)
    if any(result.status == "FAILED" for result in results):
        raise SystemExit(1)


@click.command("status")
@json_option
@click.pass_obj
def show_status(state_directory: Path, as_json: bool) -> None:
    """Report on the running service. Exits non-zero if it is not running, or has a fault."""
    import msgspec

    from device.service.status import read_status

    status, time_zone = read_status(state_directory)
    if as_json:
        print(msgspec.json.encode(status).decode())
    else:
        print_table(_format_status(status, time_zone))
    if status.door.faults:
        raise SystemExit(1)


@click.command("window")
@click.option(
    "--minutes",
    type=click.IntRange(0, 60),
    default=5,
    help="Its duration; 0 closes it, and stops an enrolment.",
)
@click.option("--for", "name", metavar="NAME", help="Add the biometric to this enrolled person.")
@click.pass_obj
def open_enrolment_window(state_directory: Path, minutes: int, name: str | None) -> None:
    """Let the button enrol one person without an administrator."""
    from device.service.control_socket import WindowRequest, send_request
    from device.storage.roster import Roster, get_user_name

    person = None
    if name is not None:
        with Roster(state_directory, create=False) as roster:
            person = roster.get_person(name)
    send_request(state_directory, WindowRequest(60 * minutes, person.id if person else None, get_user_name()))
    instruction = f"within {minutes} min, hold the button until it chirps, then let go"
    subject = person.name if person else "a new person"
    print_line(f"window open for {subject}: {instruction}" if minutes else "window closed")


@click.command("clear-lockout")
@click.pass_obj
def clear_lockout(state_directory: Path) -> None:
    """End each reader's lockout, and forget the failed attempts."""
    from device.service import lockout_reset

    previous = lockout_reset.clear_lockout(state_directory)
    outcome = "lockout cleared" if previous.is_locked_out else "no lockout was active"
    print_line(f"{outcome}; failed attempts forgotten: {previous.failure_count}")


def _format_status(status: "ServiceStatus", time_zone: tzinfo | None) -> list[tuple[str, str]]:
    door, event = status.door, status.last_event
    contact = {None: "", True: ", open", False: ", shut"}[door.is_open]
    uptime = timedelta(seconds=int(status.uptime_seconds))
    rows = [
        ("service", f"{door.mode}, policy {status.policy}, up {uptime}"),
        ("door", ("unlocked" if door.is_unlocked else "locked") + contact),
        ("access", format_access_mode(door.access_mode, door.access_mode_seconds, door.is_site_in_lockdown)),
        ("clock", "synchronised" if door.is_clock_trusted else "not synchronised"),
        ("failures", f"{door.failure_count}{', locked out' * door.is_locked_out}"),
    ]
    if door.card_reader_failure_count or door.is_card_reader_locked_out:
        suffix = ", locked out" * door.is_card_reader_locked_out
        rows.append(("card failures", f"{door.card_reader_failure_count}{suffix}"))
    if event:
        time = f"{datetime.fromtimestamp(event.unix_time, time_zone):%Y-%m-%d %H:%M:%S}"
        rows.append(
            ("last event", " ".join(filter(None, [time, event.kind, event.person_name, event.reason])))
        )
    rows += [("alarm", alarm) for alarm in door.alarms]
    rows += [("fault", f"{component}: {fault}") for component, fault in door.faults.items()]
    return rows + [("warning", warning) for warning in status.warnings]
