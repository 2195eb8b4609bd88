"""Time a new door's first synchronisation, or a revocation at a site of many doors. Needs nats-server.

    python benchmarks/site_scaling.py DIRECTORY join [--people 10000]
    python benchmarks/site_scaling.py DIRECTORY revoke [--doors 50]

DIRECTORY is the cache of roster_scaling.py. `join` runs two real services, and a member presents at the new
one throughout. `revoke` runs each door's replication and roster in one process, without cameras or pins.
"""

import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness.member import get_event_kind, start_member_door
from harness.processes import run_in_new_process, start_service, write_door_config
from harness.site_server import SiteServer
from harness.terminal import create_parser, print_table
from roster_scaling import Workspace, write_inputs

from device.domain.events import DoorState, InputEvent
from device.integrations.adapter import AdapterLink
from device.operations.people import add_person, change_person
from device.service.site_config import format_site_table
from device.site.adapter import SiteAdapter
from device.site.administration import create_site, join_site, write_invitation
from device.site.monitor import SiteMonitor
from device.site.server.config import SiteConfig
from device.site.server.login import ServerAccess
from device.storage.person_query import PersonQuery
from device.storage.roster import Roster

PASSPHRASE = "correct horse battery staple"
TIMEOUT_SECONDS = 1800
REVOCATION_INTERVAL_SECONDS = 3.0  # during a join
OUTAGE_COUNT = 3


def measure_wait(condition: Callable[[], object], poll_seconds: float) -> float:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > TIMEOUT_SECONDS:
            sys.exit(f"the site did not converge in {TIMEOUT_SECONDS} s")
        time.sleep(poll_seconds)
    return time.monotonic() - start


def time_revocations(first: Roster, new: Roster, is_finished: Callable[[], bool]) -> list[float]:
    """Suspend people whom the new door has already, and return the seconds until it stores each."""
    durations: list[float] = []
    while not is_finished():
        time.sleep(REVOCATION_INTERVAL_SECONDS)
        people = new.search_people(PersonQuery(), 0, len(durations) + 2)
        if names := [each.name for each in people if not each.suspended and each.name != "member"]:
            person = change_person(first, names[0], suspended=True)
            durations.append(measure_wait(partial(is_suspended, new, person.id), 0.02))
    return durations


def time_outage(first: Roster, new: Roster, server: SiteServer) -> float:
    """Suspend someone while the server is down, and return the seconds from its return to the new door."""
    person = add_person(first, f"Outage {first.count_people()}")
    measure_wait(lambda: new.find_by_id(person.id) and not first.log.read_queued_entries(2), 0.1)
    server.kill_process()
    change_person(first, person.name, suspended=True)
    time.sleep(1)
    server.start_process()
    return measure_wait(partial(is_suspended, new, person.id), 0.02)


def is_suspended(roster: Roster, person_id: str) -> bool:
    return bool((person := roster.find_by_id(person_id)) and person.suspended)


def report_join(workspace: Workspace, directory: Path, server: SiteServer) -> None:
    access = server.access
    restore, person_count = workspace.measure_run("restore")
    first_state = Path(shutil.move(workspace.state_directory, directory / "state"))
    workspace.prepare_command("merge")  # a door that has only the member
    table, invitation_path = format_site_table(access.servers), directory / "invitation"
    with Roster(first_state) as first, Roster(workspace.state_directory) as new, ExitStack() as stack:
        create_site(first, "first", access, PASSPHRASE)
        stack.enter_context(start_service(first_state, write_door_config(directory, "iris", table)))
        upload_seconds = measure_wait(lambda: len(first.site.read_applied_digests()) > person_count, 0.5)
        write_invitation(first, access.servers, invitation_path, PASSPHRASE)

        member = stack.enter_context(
            start_member_door(workspace.state_directory, workspace.probe_path, table)
        )
        executor, start = stack.enter_context(ThreadPoolExecutor(2)), time.monotonic()
        join_site(new, "new", invitation_path, PASSPHRASE)
        command_seconds = time.monotonic() - start
        arrival = executor.submit(measure_wait, lambda: new.count_people() == person_count, 0.2)
        revocations = executor.submit(time_revocations, first, new, arrival.done)
        waits = [member.wait_for_grant()]
        while not arrival.done():
            waits.append(member.wait_for_grant())
        join_seconds, durations = command_seconds + arrival.result(), revocations.result()
        outage_durations = [time_outage(first, new, server) for _ in range(OUTAGE_COUNT)]
    denial_count = list(map(get_event_kind, member.events)).count("denied")
    rows = [
        ("people", f"{person_count:,}"),
        ("restore", f"{restore.wall_seconds:.1f} s"),
        ("upload by the first door", f"{upload_seconds:.1f} s"),
        ("join", f"{join_seconds:.1f} s"),
        ("join / restore", f"{join_seconds / restore.wall_seconds:.2f}"),
        ("grants and denials meanwhile", f"{len(waits)} and {denial_count}"),
        ("longest wait for a grant", f"{max(waits):.2f} s"),
        ("revocations meanwhile", format_durations(durations)),
        ("revocations after the server's return", format_durations(outage_durations)),
    ]
    print_table(rows)


class IdleDoor:
    """Stands in for the access controller."""

    def post_event(self, event: InputEvent) -> None:
        pass

    def get_state(self) -> DoorState:
        return DoorState()


def start_replication(stack: ExitStack, state_directory: Path, config: SiteConfig) -> SiteMonitor:
    link, monitor = AdapterLink(IdleDoor()), SiteMonitor(config.cut_off_seconds)
    thread = threading.Thread(
        target=SiteAdapter(config, state_directory, monitor).run_until_stopped, args=[link]
    )
    thread.start()
    stack.callback(thread.join)
    stack.callback(link.request_stop)
    return monitor


def report_revocations(directory: Path, access: ServerAccess, door_count: int, revocation_count: int) -> None:
    names, invitation_path = (
        [f"Person {index}" for index in range(revocation_count)],
        directory / "invitation",
    )
    state_directories = [directory / f"door-{index}" for index in range(door_count)]
    with Roster(state_directories[0]) as first, ExitStack() as stack:
        for card, name in enumerate(names):
            add_person(first, name, card=card)
        create_site(first, "door-0", access, PASSPHRASE)
        write_invitation(first, access.servers, invitation_path, PASSPHRASE)
        for each in state_directories[1:]:
            with Roster(each) as roster:
                join_site(roster, each.name, invitation_path, PASSPHRASE)
        monitor, *_ = [
            start_replication(stack, each, SiteConfig(access.servers)) for each in state_directories
        ]

        def is_confirmed() -> bool:
            return sum(door.is_confirmed for door in monitor.build_report(first).doors) == door_count - 1

        measure_wait(is_confirmed, 0.5)
        durations = []
        for name in names:
            wait_until_idle()
            change_person(first, name, suspended=True)
            durations.append(measure_wait(is_confirmed, 0.02))
        suspended_count = 0
        for each in state_directories:
            with Roster(each) as roster:
                suspended_count += sum(person.suspended for person in roster.list_people())
    rows = [
        ("doors", str(door_count)),
        ("suspensions stored", f"{suspended_count:,} of {door_count * revocation_count:,}"),
        ("until every door has confirmed", format_durations(durations)),
    ]
    print_table(rows)


def wait_until_idle() -> None:
    """The doors share this process, so the previous change's log entries would delay the next change."""

    def is_idle() -> bool:
        start = time.process_time()
        time.sleep(0.5)
        return time.process_time() - start < 0.25

    measure_wait(is_idle, 0)


def format_durations(durations: list[float]) -> str:
    if not durations:
        return "none"
    return f"{len(durations)}: median {statistics.median(durations):.2f} s, maximum {max(durations):.2f} s"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("work_directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("check", choices=["join", "revoke"])
    parser.add_argument("--people", type=int, default=10_000, metavar="N", help="join: at the site")
    parser.add_argument("--doors", type=int, default=50, metavar="N", help="revoke: at the site")
    parser.add_argument("--count", type=int, default=20, metavar="N", help="revoke: suspensions")
    arguments = parser.parse_args()
    work_directory = arguments.work_directory.absolute()
    with tempfile.TemporaryDirectory(dir=work_directory) as name, ExitStack() as stack:
        server = SiteServer(Path(name, "server"))
        stack.callback(server.kill_process)
        if arguments.check == "join":
            run_in_new_process(write_inputs, work_directory, [arguments.people])
            report_join(Workspace(work_directory, arguments.people), Path(name), server)
        else:
            report_revocations(Path(name), server.access, arguments.doors, arguments.count)


if __name__ == "__main__":
    main()
