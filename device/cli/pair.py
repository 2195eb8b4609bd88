"""`device pair`."""

from pathlib import Path

import click

from device.cli.output import print_line


@click.command("pair")
@click.option("--minutes", type=click.IntRange(0, 60), default=5, help="The window's duration; 0 closes it.")
@click.pass_obj
def open_pairing_window(state_directory: Path, minutes: int) -> None:
    """Let an OSDP panel use the default key to set its own."""
    from device.service.control_socket import PairingRequest, send_request
    from device.storage.roster import get_user_name

    send_request(state_directory, PairingRequest(60 * minutes, get_user_name()))
    instruction = f"within {minutes} min, add the reader in the panel; `device log` shows the outcome"
    print_line(f"pairing window open: {instruction}" if minutes else "pairing window closed")
