"""`device window`, `clear-lockout` and `check` against the service's real threads."""

import stat
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from device.access import controller
from device.access.lockout import LockoutState
from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.operations import gallery_cache
from device.service import diagnostics
from device.service.camera_access import open_cameras
from device.service.camera_access.protocol import BURST_FRAME_COUNT
from device.service.config import read_config
from device.service.control_socket import (
    ServiceStatus,
    WindowRequest,
    connect_to_service,
    send_request,
)
from device.service.persistence import read_persistent_state
from device.service.socket_address import SOCKET_FILE_NAME
from device.storage.roster import Roster
from tests.support import ADA, IMPOSTOR, get_eye_image, wait_until


@pytest.fixture
def service(threaded_service):
    return threaded_service


def write_lockout(service, state):
    with Roster(service.state_directory) as roster:
        roster.values.write_value("lockout", state)


def list_camera_rows(output):
    return [" ".join(words) for words in map(str.split, output.splitlines()) if words[2] == "camera"]


def test_window_for_a_person_enrols_them_until_it_is_closed(service, monkeypatch):
    monkeypatch.setattr(controller, "LONG_PRESS_SECONDS", 0.01)
    service.cli.enrol_people(Ada=ADA)
    with service.run_service():
        assert service.cli("window", "--for", "ada").startswith("window open for Ada: within 5 min")
        service.set_button("button", True)
        wait_until(lambda: True in service.read_history("buzzer"))
        service.set_button("button", False)
        wait_until(lambda: service.get_state().mode == "enrolling")
        assert service.get_state().enrolling_person_id == service.cli.list_people()["Ada"]["id"]
        assert service.cli("window", "--minutes", 0) == "window closed\n"
        wait_until(lambda: service.get_state().mode == "waiting")
    assert "stopped: the window was closed" in service.cli("log")


def test_window_for_an_unknown_person_is_not_opened(service):
    with service.run_service():
        assert "nobody named 'Cy'" in service.cli.expect_failure("window", "--for", "Cy")
        with pytest.raises(EarisError, match="nobody with the id"):
            send_request(service.state_directory, WindowRequest(60, "removed"))
    assert "window open" not in service.cli("log")


@pytest.mark.parametrize("is_running", [True, False])
def test_cleared_lockout_is_reported_logged_and_persisted(service, is_running):
    write_lockout(service, LockoutState(7, True))
    with service.run_service_if(is_running):
        assert service.cli("clear-lockout") == "lockout cleared; failed attempts forgotten: 7\n"
        assert service.cli("clear-lockout") == "no lockout was active; failed attempts forgotten: 0\n"
    assert read_persistent_state(service.state_directory).lockouts["camera"] == LockoutState()
    assert "failed attempts: 7" in service.cli("log", "--event", "notice")


def test_clear_lockout_fails_on_a_damaged_roster(service):
    service.state_directory.mkdir()
    (service.state_directory / "roster.db").write_bytes(b"damaged" * 100)
    assert "is damaged" in service.cli.expect_failure("clear-lockout")


def test_check_gives_the_same_camera_output_with_the_service_running(service):
    service.cameras[0].render_frame = lambda: np.rot90(np.rot90(get_eye_image(IMPOSTOR, 0)).copy(), -1)
    service.cameras[0].period_seconds = 0.2
    image_path, results = service.directory / "aim.png", []
    for is_running in (False, True):
        with service.run_service_if(is_running):
            results.append((service.cli("check", "--save", image_path), cv2.imread(str(image_path))))
        image_path.unlink()
    (stopped_output, stopped_image), (running_output, running_image) = results
    [row] = list_camera_rows(running_output)
    assert "5.0 frames a second" in row
    assert "iris found" in row
    assert list_camera_rows(stopped_output) == [row]
    assert np.array_equal(stopped_image, running_image)


@pytest.mark.parametrize(
    ("tables", "is_warning_expected"),
    [
        ("", True),
        ("[recognition]\nlight_challenge = false", False),
        ('[camera]\nkind="folder"\nfolder="."', False),
    ],
    ids=["challenge", "no challenge", "folder"],
)
def test_check_warns_of_a_camera_too_slow_for_the_light_challenge(service, tables, is_warning_expected):
    service.write_config(tables)
    service.cameras[0].period_seconds = 0.13
    assert ("under 8 frames a second" in service.cli("check")) == is_warning_expected


def test_check_loads_the_model_once_and_preprocesses_each_frame_once(service, monkeypatch):
    monkeypatch.setattr(
        gallery_cache, "TemplateEncoder", encoder := Mock(wraps=gallery_cache.TemplateEncoder)
    )
    monkeypatch.setattr(diagnostics, "acquire_sample", acquire := Mock(wraps=diagnostics.acquire_sample))
    service.cli("check")
    assert (encoder.call_count, acquire.call_count) == (1, BURST_FRAME_COUNT)


def test_request_waiting_for_a_stalled_camera_blocks_no_other(service, monkeypatch):
    monkeypatch.setattr("device.hardware.frame_source.OPEN_TIMEOUT_SECONDS", 600)
    monkeypatch.setattr("device.service.camera_access.local.FRAME_TIMEOUT_SECONDS", 600)
    service.cameras[0].stall_camera()
    with (
        ThreadPoolExecutor() as executor,
        service.run_service(),
        connect_to_service(service.state_directory, 60),  # a client that sends nothing
        open_cameras(read_config(service.config_path), service.state_directory, is_reserved=False) as cameras,
    ):
        future = executor.submit(cameras.capture_burst, Modality.IRIS)
        service.cli("status")
        service.cli("window")
        assert not future.done()
        service.cameras[0].resume_camera()
        assert len(future.result().frames) == BURST_FRAME_COUNT


def test_socket_is_private_and_reports_an_invalid_request(service):
    with service.run_service(), connect_to_service(service.state_directory, 60) as connection:
        assert stat.S_IMODE((service.state_directory / SOCKET_FILE_NAME).stat().st_mode) == 0o600
        connection.send_message(WindowRequest(-1))
        with pytest.raises(EarisError, match="duration_seconds"):
            connection.receive_message(ServiceStatus)
        assert service.get_state().faults == {}
