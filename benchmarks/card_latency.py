"""Measure the time from a card or the last key of a guest code to the relay, on the real service.

    python benchmarks/card_latency.py [--people N] [--reads N]

The pins are simulated, so the time starts when a whole frame is in the file `wiegand`. It includes the pause
that ends a frame, as on real pins. In the busy rows, the camera shows a different impostor in each frame.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
from harness.processes import start_service, wait_for_service, write_door_config
from harness.terminal import create_parser, print_table

from device.domain.wiegand import add_parity
from device.operations.guest_codes import issue_guest_code
from device.operations.hours import set_schedule
from device.operations.people import create_person
from device.storage.roster import Roster
from trainer.synthetic.irises import render_eye

RELAY_PIN = 17
UNLOCK_SECONDS, WARM_UP_SECONDS, TIMEOUT_SECONDS = 0.1, 2.0, 10.0
TABLES = f"""
card_reader = {{ d0 = 20, d1 = 21 }}
lock = {{ unlock_seconds = {UNLOCK_SECONDS} }}
lockout = {{ failures = 1000 }}
access = {{ trust_clock = true }}
"""


def fill_roster(state_directory: Path, person_count: int) -> str:
    """Give each person the card of their index. Return a guest's code."""
    with Roster(state_directory) as roster, roster.database.begin_transaction():
        set_schedule(roster, "members", ["mon-sun 00:00-24:00"])
        for index in range(person_count):
            create_person(roster, f"synthetic-{index}", card=index, group="members")
        return issue_guest_code(roster, "guest", time.time() + 86_400)[1]


def list_unlock_times(pins_directory: Path) -> list[float]:
    changes = map(str.split, (pins_directory / "history").read_text().splitlines())
    return [float(change[0]) for change in changes if change[1:] == [str(RELAY_PIN), "1"]]


def measure_latency_ms(pins_directory: Path, frames: Sequence[str]) -> float:
    unlock_count = len(list_unlock_times(pins_directory))
    with (pins_directory / "wiegand").open("a") as file:
        file.writelines(f"{frame}\n" for frame in frames)
        sent_at = time.monotonic()
    while not (unlock_times := list_unlock_times(pins_directory)[unlock_count:]):
        if time.monotonic() > sent_at + TIMEOUT_SECONDS:
            sys.exit(f"the door did not unlock within {TIMEOUT_SECONDS:g} s")
        time.sleep(UNLOCK_SECONDS)
    time.sleep(2 * UNLOCK_SECONDS)
    return 1000 * (unlock_times[0] - sent_at)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--people", type=int, default=10_000, metavar="N")
    parser.add_argument("--reads", type=int, default=50, metavar="N", help="in each row")
    arguments = parser.parse_args()
    rows = [["credential", "camera", "median", "slowest"]]
    with tempfile.TemporaryDirectory() as name:
        directory, state_directory = Path(name), Path(name, "state")
        code = fill_roster(state_directory, arguments.people)
        cards = (index * arguments.people // arguments.reads for index in range(arguments.reads))
        reads = {
            "card": [[f"{add_parity(card, 26):026b}"] for card in cards],
            "guest code": [[f"{int(digit):04b}" for digit in code]] * arguments.reads,
        }
        with start_service(state_directory, write_door_config(directory, "iris", TABLES)) as process:
            wait_for_service(state_directory, process)
            for camera in ("idle", "busy"):
                for identity in range(8 * (camera == "busy")):
                    cv2.imwrite(directory / "frames" / f"{identity}.pgm", render_eye(identity, 0))
                time.sleep(WARM_UP_SECONDS)
                for credential, frame_lists in reads.items():
                    times = [measure_latency_ms(directory / "pins", frames) for frames in frame_lists]
                    rows.append(
                        [credential, camera, f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms"]
                    )
    print_table(rows)


if __name__ == "__main__":
    main()
