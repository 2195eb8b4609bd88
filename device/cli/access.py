"""`device access`, `unlock` and `lock`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.options import config_option, create_duration_option
from device.cli.output import format_access_mode, print_line, print_warning
from device.domain.errors import EarisError

if TYPE_CHECKING:
    from device.domain.events import AccessMode


@click.command("access")
@click.argument("mode", type=click.Choice(["normal", "open", "lockdown"]), required=False)
@create_duration_option("Return to normal after this. By default, open lasts 1h, and lockdown has no end.")
@click.option("--site", "is_site_wide", is_flag=True, help="Start or end a lockdown of every door.")
@click.pass_obj
def set_access_mode(
    state_directory: Path, mode: "AccessMode | None", duration_seconds: int | None, is_site_wide: bool
) -> None:
    """Hold the door open, refuse every credential, or return to normal. Without a mode, show it."""
    from device.service import access_mode

    if is_site_wide:
        if mode not in ("lockdown", "normal") or duration_seconds is not None:
            raise EarisError("--site takes the mode lockdown or normal, and no --for")
        status = access_mode.set_site_lockdown(state_directory, mode == "lockdown")
    elif mode:
        status = access_mode.set_access_mode(state_directory, mode, duration_seconds)
    elif duration_seconds is None:
        status = access_mode.read_access_mode(state_directory)
    else:
        raise EarisError("--for needs a mode: open or lockdown")
    print_line(format_access_mode(status.mode, status.remaining_seconds, status.is_site_in_lockdown))
    if not status.is_service_running:
        print_warning(f"no service is running on {state_directory}; the mode applies from its next start")
    if status.storage_fault:
        print_warning(f"the mode is in force, but a restart may bring back the last: {status.storage_fault}")
        raise SystemExit(1 if mode == "lockdown" else 0)
    if mode in ("normal", "open") and status.is_site_in_lockdown:
        raise SystemExit(1)


@click.command("unlock")
@click.pass_obj
def unlock_door(state_directory: Path) -> None:
    """Unlock the running door once, for its unlock_seconds."""
    from device.service.control_socket import UnlockDoorRequest, send_request
    from device.storage.roster import get_user_name

    send_request(state_directory, UnlockDoorRequest(get_user_name()))
    print_line("unlocked")


@click.command("lock")
@config_option
@click.pass_obj
def lock_door(state_directory: Path, config_path: Path) -> None:
    """Lock the door after the service has exited, as systemd does."""
    from device.config_file import read_config_file
    from device.hardware.config import PinsOnlyConfig
    from device.hardware.pins import reset_outputs
    from device.service.control_socket import is_service_running

    if is_service_running(state_directory):
        raise EarisError(
            "the service is running and owns the relay, so nothing was changed: "
            "`device access normal` ends hold-open, and `device access lockdown` refuses everyone"
        )
    reset_outputs(read_config_file(config_path, PinsOnlyConfig).pins)
