"""Stalled, slow and returning cameras under the service's real threads."""

import pytest

from device.hardware import frame_source
from device.service import daemon
from tests.support import ADA, build_fake_ear_model, get_eye_image, wait_until

TABLES = """
[lock]
unlock_seconds = 1
[recognition]
light_challenge = false
relief_check = false
"""


@pytest.fixture
def service(threaded_service, monkeypatch):
    monkeypatch.setattr(frame_source, "REOPEN_INTERVAL_SECONDS", 0.05)
    threaded_service.write_config(TABLES)
    threaded_service.cli.enrol_people(Ada=ADA)
    return threaded_service


def add_ear_camera(service, policy):
    assert service.cli.install_model(build_fake_ear_model()).exit_code == 0
    service.write_config(f'{TABLES}policy = "{policy}"\n[ear_camera]\nindex = 1')


def assert_exit_button_unlocks_and_relocks(service):
    service.set_button("exit_button", True)
    wait_until(lambda: service.read_history("relay") == [False, True, False])


def assert_member_is_granted(service):
    change_count = len(service.read_history("relay"))
    service.cameras[0].render_frame = lambda: get_eye_image(ADA, 3)
    wait_until(lambda: True in service.read_history("relay")[change_count:])


def test_stalled_camera_delays_nothing_and_recovers(service):
    camera = service.cameras[0]
    with service.run_service():
        wait_until(lambda: camera.frame_count)
        camera.stall_camera()
        wait_until(
            lambda: camera.is_blocked and "no new frame" in service.get_state().faults.get("camera", "")
        )
        assert_exit_button_unlocks_and_relocks(service)
        camera.resume_camera()
        assert_member_is_granted(service)
        assert service.get_state().faults == {}


def test_slow_camera_is_no_fault_and_grants_a_member(service):
    service.cameras[0].period_seconds = 0.5
    with service.run_service():
        assert_exit_button_unlocks_and_relocks(service)
        assert_member_is_granted(service)
    assert service.cli("log", "--event", "fault", "--json") == ""


def test_unplugged_camera_grants_a_member_once_it_returns(service):
    service.cameras[0].is_unplugged = True
    with service.run_service():
        wait_until(lambda: service.get_state().faults == {"camera": "the camera is unplugged"})
        assert_exit_button_unlocks_and_relocks(service)
        service.cameras[0].is_unplugged = False
        assert_member_is_granted(service)
        assert service.get_state().faults == {}


@pytest.mark.parametrize("policy", ["iris", "both"])
def test_required_camera_blocked_in_its_driver_stops_the_service_locked(service, monkeypatch, policy):
    if policy == "both":
        add_ear_camera(service, policy)
    config_text = service.config_path.read_text()
    service.config_path.write_text(config_text.replace("unlock_seconds = 1", "unlock_seconds = 60"))
    camera = service.cameras[policy == "both"]
    camera.stall_camera()
    with service.run_service():
        service.set_button("exit_button", True)
        wait_until(lambda: camera.is_blocked and service.read_history("relay") == [False, True])
        monkeypatch.setattr(daemon, "READER_TIMEOUT_SECONDS", 1)
        assert "a restart is needed" in str(wait_until(lambda: service.error))
    assert service.read_history("relay") == [False, True, False]
    assert "no response" in service.cli("log", "--event", "fault")


def test_policy_either_outlasts_one_camera_blocked_in_its_driver(service, monkeypatch):
    add_ear_camera(service, "either")
    monkeypatch.setattr(frame_source, "OPEN_TIMEOUT_SECONDS", 2)
    # Far over READER_TIMEOUT_SECONDS at once, so that the test need not wait or shorten it.
    blocked_seconds = property(lambda source: 1000.0 * service.cameras[source._config.index].is_blocked)
    monkeypatch.setattr(frame_source.ThreadedFrameSource, "blocked_seconds", blocked_seconds)
    service.cameras[1].stall_camera()
    with service.run_service():
        wait_until(lambda: "ear camera" in service.get_state().faults)
        assert_member_is_granted(service)
        assert service.error is None
        service.cameras[0].stall_camera()
        assert "a restart is needed" in str(wait_until(lambda: service.error))
