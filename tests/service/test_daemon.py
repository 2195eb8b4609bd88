"""The service as a real process, on file-backed pins and a directory camera."""

import json
import re
import signal
import socket
import tempfile
from pathlib import Path

import cv2
import pytest

from device.operations.people import change_person
from device.service.control_socket import send_request
from tests.camera_faults import add_smudge, enrol_members, list_aligned_impostor_frames
from tests.service.process_harness import CONFIG, DoorProcessHarness
from tests.support import enrol_identity, wait_until
from trainer.synthetic.irises import render_eye

LIGHT_PIN = 25


@pytest.fixture
def installation():
    with tempfile.TemporaryDirectory() as directory:
        yield DoorProcessHarness(Path(directory))


@pytest.fixture
def state_directory(installation):
    return installation.state_directory


@pytest.fixture
def service_process(installation, roster):
    """The service's process, once it has sent READY=1 to a fake systemd socket."""
    enrol_identity(roster, "Ada", 1, shots=(100, 101, 102))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(installation.directory / "notify"))
        systemd.settimeout(60)
        with installation.spawn_command(
            "run", NOTIFY_SOCKET=str(installation.directory / "notify")
        ) as process:
            try:
                assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
                yield process
            finally:
                process.kill()


def test_sigterm_while_unlocked_locks_and_is_logged(installation, roster, service_process):
    installation.show_frame(render_eye(1, 0))
    wait_until(lambda: installation.read_relay_history() == [False, True])
    assert json.loads(installation.run_command("status", "--json")[0])["door"]["unlocked"]
    assert "within 2 min" in installation.run_command("window", "--minutes", 2)[0]
    assert "already running" in installation.run_command("run")[0]
    service_process.send_signal(signal.SIGTERM)
    assert service_process.wait(30) == 0
    assert installation.read_relay_history() == [False, True, False]
    log = [f"{entry.event} {entry.detail}".strip() for entry in roster.log.search_entries()]
    assert "notice light_challenge is off: a photograph of an eye can open the door" in log
    assert "enrolment window open for 120 s" in log
    assert log[-2:] == ["locked", "stopped"]


def test_lock_command_locks_after_sigkill_without_importing_numpy(installation, service_process):
    (installation.directory / "pins" / "gpio5").write_text("0")
    wait_until(lambda: installation.read_relay_history() == [False, True])
    service_process.kill()
    service_process.wait()
    assert installation.run_command("status") == (
        f"device: no service is running on {installation.state_directory}\n",
        1,
    )
    installation.config_path.write_text(CONFIG + "misspelt = 1")
    imports, code = installation.run_command("lock", PYTHONPROFILEIMPORTTIME="1")
    assert (installation.read_relay_history(), code) == ([False, True, False], 0)
    assert "msgspec" in imports
    assert "numpy" not in imports


def test_status_and_check_report_an_unplugged_camera(installation, roster, service_process):
    (installation.directory / "frames").rmdir()
    wait_until(lambda: roster.log.search_entries(event="fault"))
    for command in ("status", "check"):
        output, code = installation.run_command(command)
        assert (code, "camera: the camera's directory" in output) == (1, True)


def test_status_reports_a_smudged_cover_glass(installation, earis, service_process):
    earis.remove("Ada")
    enrol_members(earis, add_smudge, 1)
    installation.show_frame(list_aligned_impostor_frames(add_smudge, 1)[0])
    wait_until(lambda: send_request(installation.state_directory).door.faults)
    output, code = installation.run_command("status")
    assert code == 1
    assert re.search(r"fault +camera image: .*clean the cover glass", output)
    assert installation.read_relay_history() == [False]


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM], ids=["service", "no service"])
def test_killed_capture_leaves_no_lamp_on(installation, request, signal_number):
    if signal_number == signal.SIGKILL:
        request.getfixturevalue("service_process")
    installation.show_frame(render_eye(2, 0))
    arguments = "capture", "Bob", "--out", installation.directory / "dataset", "--count", 2
    with installation.spawn_command(*arguments) as process:
        wait_until(lambda: True in installation.read_history(LIGHT_PIN))
        process.send_signal(signal_number)
    wait_until(lambda: not installation.read_history(LIGHT_PIN)[-1])
    assert installation.read_relay_history() == [False]
    if signal_number == signal.SIGKILL:
        installation.show_frame(render_eye(1, 0))
        wait_until(lambda: installation.read_relay_history() == [False, True])


def test_status_and_window_do_not_import_numpy(installation, service_process):
    for arguments in (["status"], ["window", "--for", "Ada"], ["clear-lockout"]):
        imports, code = installation.run_command(*arguments, PYTHONPROFILEIMPORTTIME="1")
        assert (code, "numpy" in imports) == (0, False)


def test_check_saves_an_annotated_frame_and_never_unlocks(installation):
    installation.show_frame(render_eye(1, 0))
    output, code = installation.run_command("check", "--save", installation.directory / "aim.png")
    assert (code, "iris found, focus" in output) == (0, True)
    assert (cv2.imread(str(installation.directory / "aim.png"))[:280] == (0, 255, 0)).all(axis=2).any()
    assert installation.read_relay_history() == [False]


def test_check_gives_a_remedy_for_each_failure(installation, roster):
    enrol_identity(roster, "Ada", 1, shots=(100, 101, 102))
    change_person(roster, "Ada", group="staff")
    installation.config_path.write_text(
        CONFIG.replace("light_challenge = false", 'policy = "ear"\nrelief_check = false')
    )
    (installation.directory / "pins").mkdir()
    (installation.directory / "pins" / "gpio27").write_text("0")
    output, code = installation.run_command("check")
    failures = [line for line in output.splitlines() if line.startswith("FAILED")]
    assert code == 1
    for line, advice in zip(failures, ["[access.schedules]", "check the wiring"], strict=True):
        assert advice in line
