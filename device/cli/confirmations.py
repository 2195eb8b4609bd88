"""The line that follows each change at a door of a site."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from device.cli.output import print_warning


@contextmanager
def report_confirmations(state_directory: Path) -> Iterator[None]:
    """If the body has queued a change, say on standard error which doors have yet to confirm it."""
    from device.operations.site import read_outbox_serial

    serial = read_outbox_serial(state_directory)
    try:
        yield
    finally:
        if serial and read_outbox_serial(state_directory) > serial:
            print_confirmations(state_directory)


def print_confirmations(state_directory: Path) -> None:
    from device.service.site_status import wait_for_confirmations

    if confirmations := wait_for_confirmations(state_directory):
        print_warning(confirmations.text)
