"""Measure the web console over HTTPS on loopback, with the real service on simulated pins and generated eyes.

    python benchmarks/console.py pages     each page, with a small roster and a large one
    python benchmarks/console.py view      the live view's frame rate and cost
    python benchmarks/console.py unlock    the time to unlock while the console is killed, hung or flooded

The clients of a flood run at the lowest priority, as real ones would use another machine's processor.
"""

import argparse
import http.client
import multiprocessing
import os
import random
import re
import signal
import ssl
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode

import numpy as np
from harness.processes import measure_cpu_load
from harness.terminal import create_parser, print_table

from device.domain.log_entry import LogEntry
from device.domain.time import get_utc_time
from device.operations.people import create_person
from device.recognition.arrays import GreyImage
from device.service.simulation import render_empty_scene
from device.storage.roster import Roster
from trainer.console_demo.door import SimulatedDoor, find_free_port
from trainer.console_demo.population import MEMBER, compute_card, populate_roster
from trainer.synthetic.irises import render_eye
from trainer.synthetic.scenes import create_live_eye_scene

type Console = subprocess.Popen[bytes]

PASSWORD = "a synthetic password"
PAUSE_SECONDS = 0.15  # between two pages, so that the service's limit on its load does not apply
FLOOD_CONNECTION_COUNT = 16
CONDITIONS = ("idle", "killed", "hung", "flooded, signed out", "flooded, signed in", "live view open")
FRAME_PATH = "/camera/iris/frame"
TABLES = "lock = { unlock_seconds = 0.2 }\nlockout = { failures = 1000 }"


class Client:
    def __init__(self, port: int, cookie: str = "") -> None:
        self.port, self.cookie = port, cookie
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self._connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)

    def fetch_page(self, path: str, **form: str) -> bytes:
        headers = {"Cookie": self.cookie, "Content-Type": "application/x-www-form-urlencoded"}
        self._connection.request("POST" if form else "GET", path, urlencode(form) or None, headers)
        response = self._connection.getresponse()
        self.cookie = response.getheader("Set-Cookie", self.cookie).partition(";")[0]
        if response.status >= 400:
            raise http.client.HTTPException(f"{path}: status {response.status}")
        return response.read()


@contextmanager
def start_door(fill_roster: Callable[[Roster], None]) -> Iterator[SimulatedDoor]:
    with tempfile.TemporaryDirectory() as directory:
        door = SimulatedDoor(Path(directory), find_free_port(), "", TABLES)
        with Roster(door.state_directory) as roster:
            fill_roster(roster)
        with door.run_service():
            yield door


def sign_in(door: SimulatedDoor) -> Client:
    client = Client(door.port)
    [token] = re.findall(r'name="csrf_token" value="(\w+)"', client.fetch_page("/claim").decode())
    passwords = {"password": PASSWORD, "repeated_password": PASSWORD}
    client.fetch_page("/claim", csrf_token=token, code=door.issue_code(), name="owner", **passwords)
    return client


def read_peak_megabytes(console: Console) -> str:
    [kilobytes] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{console.pid}/status").read_text())
    return f"{int(kilobytes) * 1024 / 1e6:.0f} MB"


def fill_roster(person_count: int, entry_count: int, roster: Roster) -> None:
    """The entries span the chart's 30 days. Nobody is suspended or expired, so those filters read all."""
    rng, now = random.Random(0), get_utc_time()
    with roster.database.begin_transaction():
        fields = {"group": "members", "valid_until": date.today() + timedelta(99)}
        people = [
            create_person(roster, f"synthetic {rng.random():.12f}", f"{index:032x}", card=index, **fields)
            for index in range(person_count)
        ]
        roster.log.add_entries(
            LogEntry(now - timedelta(30 * age / entry_count), event, person.name, "card", person.id)
            for age in range(entry_count, 0, -1)
            for event, person in [(rng.choice(["granted", "denied"]), rng.choice(people))]
        )


def measure_pages(arguments: argparse.Namespace) -> None:
    person_id, last_week = f"{0:032x}", date.today() - timedelta(7)
    paths = [
        *("/", "/camera", "/people", "/people?text=123", "/people?group=members", "/people?status=suspended"),
        *("/people?status=expired", "/people?page_index={last_page}", f"/people/{person_id}", "/enrol"),
        *(f"/enrol/{person_id}", "/hours", "/log", "/log?event=alarm", f"/log?until={last_week}", "/system"),
        *(f"/people/{person_id}/report", "/people.csv", "/log.csv"),
    ]
    sizes = [(100, 100), (arguments.people, 10 * arguments.people)]
    with ExitStack() as stack:
        doors = [stack.enter_context(start_door(partial(fill_roster, *size))) for size in sizes]
        consoles = [stack.enter_context(door.run_console()) for door in doors]
        clients, rows = list(map(sign_in, doors)), [["page", "small", "large", "ratio", "large, first time"]]
        for path in paths:
            times: list[list[float]] = [[], []]
            for _ in range(min(arguments.count, 3) if path.endswith(".csv") else arguments.count):
                for owner, (person_count, _), own_times in zip(clients, sizes, times, strict=True):
                    client = Client(owner.port, owner.cookie)
                    client.fetch_page("/static/logo.svg")  # for the TLS handshake
                    time.sleep(PAUSE_SECONDS / 2)
                    start_time = time.perf_counter()
                    client.fetch_page(path.format(last_page=(person_count - 1) // 50))
                    own_times.append(1000 * (time.perf_counter() - start_time))
            small, large = map(statistics.median, times)
            label = path.replace(person_id, "ID").format(last_page="LAST")
            rows.append(
                [label, f"{small:.1f} ms", f"{large:.1f} ms", f"{large / small:.1f}", f"{times[1][0]:.0f} ms"]
            )
        print_table([*rows, ["console's peak memory", *map(read_peak_megabytes, consoles), "", ""]])


def get_still_frame(frame: GreyImage, *_: object) -> GreyImage:
    return frame


def measure_view(arguments: argparse.Namespace) -> None:
    def request_frames() -> None:
        while not stop_event.is_set():
            frame_sizes.append(len(client.fetch_page(FRAME_PATH)))

    rows = [["frame", "view", "frames a second", "kB a frame", "service", "console", "console's peak memory"]]
    with start_door(lambda _: None) as door, door.run_console() as console:
        cookie = sign_in(door).cookie
        for width, height in ((640, 480), (2304, 1296)):
            eye = render_eye(MEMBER, 0)
            frame = np.pad(eye, [(0, height - len(eye)), (0, width - eye.shape[1])], "edge")
            door.scene = partial(get_still_frame, frame)
            for view in ("closed", "open", "closed again"):
                client, stop_event, frame_sizes = Client(door.port, cookie), threading.Event(), list[int]()
                thread = threading.Thread(target=request_frames if view == "open" else None)
                thread.start()
                start_seconds = time.process_time()
                console_load = measure_cpu_load(console.pid, arguments.seconds)
                service_load = (time.process_time() - start_seconds) / arguments.seconds
                stop_event.set()
                thread.join()
                rate, kilobytes = len(frame_sizes) / arguments.seconds, max(frame_sizes, default=0) / 1000
                cells = [f"{rate:.1f}", f"{kilobytes:.0f}", f"{service_load:.1%}", console_load]
                rows.append([f"{width}x{height}", view, *cells, read_peak_megabytes(console)])
    print_table(rows)


def send_flood(port: int, cookie: str, path: str, connection_count: int) -> None:
    def send_requests() -> None:
        while True:
            with suppress(OSError, http.client.HTTPException):
                client = Client(port, cookie)
                for _ in range(20):  # then another TLS handshake
                    client.fetch_page(path)

    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    for _ in range(connection_count):
        threading.Thread(target=send_requests).start()
    threading.Event().wait()


@contextmanager
def disturb_console(door: SimulatedDoor, condition: str, peaks: dict[str, str]) -> Iterator[None]:
    with door.run_console() as console, ExitStack() as stack:
        cookie = sign_in(door).cookie
        floods = {
            "flooded, signed out": ("", "/sign-in", FLOOD_CONNECTION_COUNT),
            "flooded, signed in": (cookie, "/log", FLOOD_CONNECTION_COUNT),
            "live view open": (cookie, FRAME_PATH, 1),
        }
        if flood := floods.get(condition):
            process = multiprocessing.get_context("spawn").Process(
                target=send_flood, args=(door.port, *flood)
            )
            process.start()
            stack.callback(process.kill)
            stack.callback(lambda: peaks.update({condition: read_peak_megabytes(console)}))
            time.sleep(5)  # for its imports
        elif condition != "idle":
            console.send_signal(signal.SIGKILL if condition == "killed" else signal.SIGSTOP)
            stack.callback(console.kill)
        yield


def measure_unlock_ms(door: SimulatedDoor, credential: str, rng: random.Random) -> float:
    history_path, scene = door.config_path.with_name("pins") / "history", create_live_eye_scene(MEMBER, 20)
    time.sleep(rng.uniform(0, 0.1))  # or each would have the same phase in the door's polling
    offset, start_time = history_path.stat().st_size, time.monotonic()
    if credential == "card":
        door.present_card(compute_card(MEMBER))
    else:
        door.scene = scene
    while not (unlock := re.search(r"(?m)^(\S+) 17 1$", history_path.read_text()[offset:])):
        time.sleep(0.1)
    door.scene = render_empty_scene
    time.sleep(0.25 if credential == "card" else 2)
    return 1000 * (float(unlock[1]) - start_time)


def measure_unlock(arguments: argparse.Namespace) -> None:
    conditions = list(dict.fromkeys(["idle", *arguments.conditions]))
    times = {(each, kind): list[float]() for each in conditions for kind in ("iris", "card")}
    rng, peaks = random.Random(0), dict[str, str]()
    # The light challenge's random delay is fixed at its median, as its spread would hide a change of 10%.
    with patch("random.SystemRandom.random", return_value=0.5), start_door(populate_roster) as door:
        for condition in conditions * arguments.rounds:
            with disturb_console(door, condition, peaks):
                for kind, count in [("iris", arguments.count), ("card", 3 * arguments.count)]:
                    times[condition, kind] += [measure_unlock_ms(door, kind, rng) for _ in range(count)]
    rows = [["console", "iris", "card", "console's peak memory"]]
    medians = {key: statistics.median(values) for key, values in times.items()}
    for condition in conditions:
        pairs = [(medians[condition, kind], medians["idle", kind]) for kind in ("iris", "card")]
        cells = [f"{value:.0f} ms ({value / baseline - 1:+.0%})" for value, baseline in pairs]
        rows.append([condition, *cells, peaks.get(condition, "")])
    print_table(rows)


def main() -> None:
    measurements = {"pages": measure_pages, "view": measure_view, "unlock": measure_unlock}
    parser = create_parser(__doc__)
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument(
        "--people", type=int, default=10_000, help="in the large roster; its log has ten times as many"
    )
    parser.add_argument("--count", type=int, default=7, help="requests of each page, or irises in each round")
    parser.add_argument(
        "--conditions", nargs="+", choices=CONDITIONS, default=CONDITIONS, metavar="NAME", help="of `unlock`"
    )
    parser.add_argument("--rounds", type=int, default=3, help="through those conditions")
    parser.add_argument("--seconds", type=float, default=10, help="for each row of `view`")
    arguments = parser.parse_args()
    measurements[arguments.measurement](arguments)


if __name__ == "__main__":
    main()
