"""Running and timing whole commands.

Linux starts a child's peak memory at its parent's, so this module imports no large library.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

type Command = Sequence[str | Path]

DEVICE_COMMAND = (sys.executable, "-c", "from device.cli import main; main()")
TRAINER_COMMAND = (sys.executable, "-c", "from trainer.cli import main; main()")
START_TIMEOUT_SECONDS = 60
USAGE_HEADER = ("command", "wall time", "CPU time", "peak memory", "exit code")

_CONFIG_TEMPLATE = """
pins = {{ relay = 17, left_lamp = 12, right_lamp = 13, simulated = "pins" }}
camera = {{ kind = "folder", folder = "frames" }}
recognition = {{ policy = "{policy}" }}
"""


class ProcessUsage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float
    exit_code: int
    stderr: str

    def format_cells(self) -> list[str]:
        """Return the cells that follow the first under USAGE_HEADER."""
        times = [f"{seconds:.3f} s" for seconds in (self.wall_seconds, self.cpu_seconds)]
        return [*times, f"{self.peak_mib:,.0f} MiB", str(self.exit_code)]


def build_device_command(state_directory: Path) -> Command:
    return [*DEVICE_COMMAND, "--state", state_directory]


def measure_command(command: Command, environment: Mapping[str, str] | None = None) -> ProcessUsage:
    """Run `command` once, with `environment` added to this process's."""
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        variables = {**os.environ, **(environment or {})}
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr, env=variables) as process:
            _, status, usage = os.wait4(process.pid, 0)
            wall_seconds = time.perf_counter() - start
        stderr.seek(0)
        cpu_seconds, exit_code = usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status)
        return ProcessUsage(wall_seconds, cpu_seconds, usage.ru_maxrss / 1024, exit_code, stderr.read())


def measure_trainer(arguments: Command, environment: Mapping[str, str] | None = None) -> ProcessUsage:
    """Run `trainer` once, and exit with its error message if it fails."""
    usage = measure_command([*TRAINER_COMMAND, *arguments], environment)
    if usage.exit_code:
        sys.exit(usage.stderr)
    return usage


def measure_row(label: str, *command: str | Path, run_count: int = 1) -> list[str]:
    """Return a row under USAGE_HEADER for the fastest of `run_count` runs.

    A failure is only reported: `device enrol --from` exits with 1 if a dataset has a duplicate identity.
    """
    return [label, *min(measure_command(command) for _ in range(run_count)).format_cells()]


def run_in_new_process[*Arguments](function: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
    """Call `function` in a new interpreter, so that neither process's memory counts towards the other's."""
    import multiprocessing  # only where needed, since it adds to the parent's memory

    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{function.__name__} exited with code {process.exitcode}")


def write_door_config(directory: Path, policy: str, other_tables: str = "") -> Path:
    """Write the config of a door on simulated pins, whose camera reads `directory/frames`."""
    (directory / "frames").mkdir(exist_ok=True)
    path = directory / "door.toml"
    path.write_text(_CONFIG_TEMPLATE.format(policy=policy) + other_tables)
    return path


@contextmanager
def start_service(
    state_directory: Path,
    config_path: Path,
    environment: Mapping[str, str] | None = None,
    stderr: int = subprocess.DEVNULL,
) -> Iterator[subprocess.Popen[bytes]]:
    """Start `device run`, with `environment` added to this process's, and terminate it on exit."""
    command = [*build_device_command(state_directory), "run", "--config", config_path]
    variables = {**os.environ, **(environment or {})}
    with subprocess.Popen(command, stderr=stderr, env=variables) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for_service(state_directory: Path, process: subprocess.Popen[bytes]) -> None:
    from device.service.control_socket import is_service_running

    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not is_service_running(state_directory):
        if process.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"the service on {state_directory} did not start: exit code {process.returncode}")
        time.sleep(0.05)


def measure_cpu_load(pid: int, duration_seconds: float) -> str:
    """Return a running process's share of one core, as a percentage."""
    start_seconds = _read_cpu_seconds(pid)
    time.sleep(duration_seconds)
    return f"{(_read_cpu_seconds(pid) - start_seconds) / duration_seconds:.1%}"


def _read_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = map(int, fields[11:13])
    return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")
