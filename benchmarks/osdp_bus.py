"""Measure the OSDP reader's reply time on a shared bus, and the service's CPU load (Linux only).

    python benchmarks/osdp_bus.py [--seconds N] [--baud-rates N...]

The real service runs in its own process, on a pseudo-terminal. libosdp's control panel polls it over a secure
channel. Between those polls, the other readers' polls and replies are written at the baud rate, with no gap.
A reply time runs from the end of a command to the start of its reply. The standard's limit is 200 ms.
"""

import os
import random
import select
import statistics
import tempfile
import time
import tty
from binascii import crc_hqx
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import osdp
from harness.processes import (
    START_TIMEOUT_SECONDS,
    measure_cpu_load,
    start_service,
    wait_for_service,
    write_door_config,
)
from harness.terminal import create_parser, print_table

OTHER_READER_COUNTS = (0, 7)
ADDRESS, KEY = 9, os.urandom(16)
BITS_PER_BYTE = 10
SETTLE_SECONDS, REPLY_TIMEOUT_SECONDS = 2, 1


class SharedBus(osdp.Channel):
    """The panel's end. It waits for each reply itself, so that a late one is timed and not retried."""

    def __init__(self, baud_rate: int) -> None:
        self.other_reader_count = 0
        self.reply_seconds: list[float] = []
        self._baud_rate = baud_rate
        self._rng = random.Random(0)
        self._panel_end, self._door_end = os.openpty()
        tty.setraw(self._door_end)
        self.port = os.ttyname(self._door_end)

    def read(self, max_bytes: int) -> bytes:
        return os.read(self._panel_end, max_bytes) if self._wait_for_reply(0) else b""

    def write(self, buf: bytes) -> int:
        for address in range(self.other_reader_count):
            self._transmit_packet(self._encode_secure_packet(address, b"\x15\x60"))  # osdp_POLL
            self._transmit_packet(self._encode_secure_packet(address | 0x80, b"\x16\x40"))  # osdp_ACK
        sent_at = self._transmit_packet(buf)
        self._wait_for_reply(REPLY_TIMEOUT_SECONDS)
        self.reply_seconds.append(time.perf_counter() - sent_at)
        return len(buf)

    def flush(self) -> None:
        while self.read(4096):
            pass

    def close(self) -> None:
        os.close(self._panel_end)
        os.close(self._door_end)

    def _encode_secure_packet(self, address: int, type_and_code: bytes) -> bytes:
        content = bytes([0x53, address, 14, 0, 0x0D, 2]) + type_and_code + self._rng.randbytes(4)
        return b"\xff" + content + crc_hqx(content, 0x1D0F).to_bytes(2, "little")

    def _transmit_packet(self, packet: bytes) -> float:
        time.sleep(len(packet) * BITS_PER_BYTE / self._baud_rate)
        sent_at = time.perf_counter()
        os.write(self._panel_end, packet)
        return sent_at

    def _wait_for_reply(self, timeout_seconds: float) -> bool:
        return bool(select.select([self._panel_end], [], [], timeout_seconds)[0])


@contextmanager
def run_door(osdp_table: str) -> Iterator[int]:
    """Yield the service's process id."""
    with tempfile.TemporaryDirectory() as name:
        state_directory = Path(name) / "state"
        with start_service(state_directory, write_door_config(Path(name), "iris", osdp_table)) as process:
            wait_for_service(state_directory, process)
            time.sleep(SETTLE_SECONDS)
            yield process.pid


def format_osdp_table(port: str, baud_rate: int) -> str:
    return f'[osdp]\nport = "{port}"\nkey = "{KEY.hex()}"\naddress = {ADDRESS}\nbaud_rate = {baud_rate}\n'


def measure_polled_door(baud_rate: int, duration_seconds: float) -> Iterator[list[str]]:
    with closing(SharedBus(baud_rate)) as bus, run_door(format_osdp_table(bus.port, baud_rate)) as process_id:
        info = osdp.PDInfo(ADDRESS, bus, KEY, flags=[osdp.LibFlag.EnforceSecure])
        panel = osdp.ControlPanel([info], log_level=osdp.LogLevel.Error)
        panel.start()
        try:
            if not panel.sc_wait(ADDRESS, START_TIMEOUT_SECONDS):
                raise TimeoutError("the secure channel did not start")
            for count in OTHER_READER_COUNTS:
                bus.other_reader_count, bus.reply_seconds = count, []
                load = measure_cpu_load(process_id, duration_seconds)
                samples = bus.reply_seconds[1:]  # the first may have begun under the previous count
                times = [f"{1000 * summarise(samples):.1f} ms" for summarise in (statistics.median, max)]
                yield [f"{baud_rate} baud, {count} other readers", load, str(len(samples)), *times]
        finally:
            panel.teardown()


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="the duration of each row's measurement")
    parser.add_argument(
        "--baud-rates", type=int, nargs="+", default=[9600, 38400, 115200, 230400], metavar="N"
    )
    arguments = parser.parse_args()
    seconds = arguments.seconds
    rows = [["bus", "CPU, of one core", "replies", "median reply", "slowest reply"]]
    with closing(SharedBus(9600)) as bus:
        for label, table in [("no [osdp]", ""), ("silent", format_osdp_table(bus.port, 9600))]:
            with run_door(table) as process_id:
                rows.append([label, measure_cpu_load(process_id, seconds), "", "", ""])
    for baud_rate in arguments.baud_rates:
        rows += measure_polled_door(baud_rate, seconds)
    print_table(rows)


if __name__ == "__main__":
    main()
