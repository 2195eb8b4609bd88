"""The serial port of an OSDP bus."""

import os
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

import osdp

from device.domain.errors import HardwareError
from device.integrations.osdp.packets import BROADCAST_ADDRESS, Packet, PacketDecoder

_IDLE_LINE_SECONDS = 0.05  # longer than the 16 ms for which a USB adapter may buffer part of a packet
_TURNAROUND_BITS = 20  # two characters, in which the panel switches from sending to receiving
_WRITE_TIMEOUT_SECONDS = 1.0
_READ_SIZE = 4096


class BusPort:
    def __init__(self, path: str, baud_rate: int) -> None:
        try:
            self._serial = osdp.SerialChannel(path, baud_rate).port
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else "not a serial port"
            raise HardwareError(f"cannot open {path} ({cause}): check [osdp] port") from error
        self._serial.write_timeout = _WRITE_TIMEOUT_SECONDS
        self._poller = select.poll()
        self._poller.register(self._serial, select.POLLIN)
        self._decoder = PacketDecoder()
        self._received_at = time.monotonic()

    def receive_command(self, address: int, timeout_seconds: float) -> Packet | None:
        """Return a command to `address` as soon as it is complete, or None after `timeout_seconds`."""
        deadline = time.monotonic() + timeout_seconds
        with self._translate_errors():
            while (remaining_seconds := deadline - time.monotonic()) > 0:
                # Only the last packet: the panel has moved on from any other, so a reply would collide.
                for packet in self._read_packets(remaining_seconds)[-1:]:
                    if packet.address in (address, BROADCAST_ADDRESS):
                        return packet
        return None

    def send_reply(self, reply: Packet) -> None:
        time.sleep(max(0, self._received_at + _TURNAROUND_BITS / self._serial.baudrate - time.monotonic()))
        with self._translate_errors():
            self._serial.write(reply.wire_bytes)

    def set_baud_rate(self, baud_rate: int) -> None:
        if baud_rate != self._serial.baudrate:
            with self._translate_errors():
                self._serial.flush()  # the reply to COMSET is sent at the old rate
                self._serial.baudrate = baud_rate

    def close(self) -> None:
        self._serial.close()

    def _read_packets(self, timeout_seconds: float) -> list[Packet]:
        polled_at = time.monotonic()
        if not self._poller.poll(1000 * timeout_seconds):
            is_line_idle = polled_at + timeout_seconds - self._received_at >= _IDLE_LINE_SECONDS
            return self._decoder.decode_bytes(b"", is_line_idle=is_line_idle)
        received = self._serial.read(_READ_SIZE)
        self._received_at = time.monotonic()
        return self._decoder.decode_bytes(received)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error) as error:
            raise HardwareError(f"{self._serial.name} has stopped working: is it unplugged?") from error
