"""The sd_notify protocol."""

import os
import socket
from contextlib import suppress


def notify_systemd(message: str) -> None:
    """Send without blocking; do nothing outside systemd. The next watchdog ping replaces a lost one."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.setblocking(False)
            connection.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
