"""`device capture`, with the service stopped and running."""

import os
import signal
import stat
from unittest.mock import Mock

import numpy as np
import pytest

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.recognition.dataset import read_dataset
from device.recognition.images import load_image
from device.service import control_server, dataset_capture
from device.service.camera_access import local, open_cameras
from device.service.config import read_config
from tests.service.threaded_service import LAMPS
from tests.support import ADA, EAR_IMAGE_PATH, get_eye_image, wait_until

EAR_TABLES = '[recognition]\npolicy = "ear"'


@pytest.fixture
def service(threaded_service, monkeypatch):
    monkeypatch.setattr(dataset_capture, "FRAME_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(local, "LAMP_DELAY_SECONDS", dict.fromkeys(LAMPS, 0.1))
    monkeypatch.setattr(signal, "signal", Mock())  # the command runs in pytest's process
    return threaded_service


@pytest.fixture
def dataset_directory(service):
    return service.directory / "dataset"


@pytest.fixture
def ear_frame(service):
    """The first camera shows it, under the policy "ear"."""
    frame = load_image(EAR_IMAGE_PATH)
    service.write_config(EAR_TABLES)
    service.cameras[0].render_frame = lambda: frame
    return frame


def reserve_cameras(service):
    return open_cameras(read_config(service.config_path), service.state_directory, is_reserved=True)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("is_running", [True, False])
def test_ear_is_captured_under_each_lamp(service, dataset_directory, ear_frame, is_running):
    levels = {(): 10, ("left_lamp",): 20, ("right_lamp",): 30}

    def render_frame():
        frame = ear_frame.copy()
        frame[0, 0] = levels[*service.list_lit_lamps()]
        return frame

    service.cameras[0].render_frame = render_frame
    with service.run_service_if(is_running):
        service.cli("capture", "Zoë Lee", "--out", dataset_directory, "--count", 1)
    paths = read_dataset(dataset_directory)["Zoë Lee"]
    assert {path.name: load_image(path)[0, 0] for path in paths} == {
        "ear-no_lamp-001.png": 10,
        "ear-left_lamp-001.png": 20,
        "ear-right_lamp-001.png": 30,
    }
    assert {get_mode(path) for path in paths} == {0o600}
    assert get_mode(dataset_directory) == get_mode(paths[0].parent) == 0o700
    assert (service.read_history("relay"), service.list_lit_lamps()) == ([False], [])


def test_iris_frames_are_unmarked_never_overwritten_and_can_be_enrolled(service, dataset_directory):
    for shot in (0, 1):
        service.cameras[0].render_frame = lambda shot=shot: get_eye_image(ADA, shot)
        service.cli("capture", "Ada", "--out", dataset_directory, "--count", 1)
    for label in ("no_lamp", "light"):
        for shot in (0, 1):
            frame = load_image(dataset_directory / "Ada" / f"iris-{label}-00{shot + 1}.png")
            assert np.array_equal(frame, get_eye_image(ADA, shot))
    assert "enrolled Ada" in service.cli("enrol", "--from", dataset_directory)


@pytest.mark.parametrize("policy", ["iris", "ear"])
def test_capture_times_out_with_the_rejection_reason(service, dataset_directory, monkeypatch, policy):
    service.write_config(f'[recognition]\npolicy = "{policy}"')
    monkeypatch.setattr(dataset_capture, "QUALITY_TIMEOUT_SECONDS", 0)
    result = service.cli.run_command("capture", "Ada", "--out", dataset_directory)
    assert result.stdout.startswith("rejected: ")
    assert "no usable frame within 0 s" in result.stderr
    assert result.stdout.removeprefix("rejected: ").strip() in result.stderr
    assert not list(dataset_directory.rglob("*.png"))


def test_running_capture_is_logged(service, dataset_directory, ear_frame):
    with service.run_service():
        service.cli("capture", "Ada", "--out", dataset_directory, "--count", 1)
        assert wait_until(
            lambda: "capturing ear frames for training" in service.cli("log", "--event", "notice")
        )


def test_member_is_granted_only_after_the_reservation(service):
    service.cli.enrol_people(Ada=ADA)
    with service.run_service():
        with reserve_cameras(service) as cameras:
            service.cameras[0].render_frame = lambda: get_eye_image(ADA, 3)
            for _ in range(4):
                cameras.capture_burst(Modality.IRIS)
            with pytest.raises(EarisError, match="reserved by another"), reserve_cameras(service):
                pass
            assert service.read_history("relay") == [False]
        wait_until(lambda: True in service.read_history("relay"))


def test_reservation_of_a_suspended_command_expires(service, monkeypatch):
    monkeypatch.setattr(control_server, "CLIENT_TIMEOUT_SECONDS", 1)
    service.cli.enrol_people(Ada=ADA)
    with service.run_service(), reserve_cameras(service) as cameras:
        service.cameras[0].render_frame = lambda: get_eye_image(ADA, 3)
        wait_until(lambda: True in service.read_history("relay"))
        with pytest.raises(EarisError):
            cameras.capture_frame(Modality.IRIS, "light")


def test_relay_is_not_a_lamp(service):
    with service.run_service(), reserve_cameras(service) as cameras, pytest.raises(EarisError, match="relay"):
        cameras.capture_frame(Modality.IRIS, "relay")
    assert service.read_history("relay") == [False]


def test_camera_fault_switches_the_lamp_off(service):
    with service.run_service(), reserve_cameras(service) as cameras:
        service.cameras[0].is_unplugged = True
        with pytest.raises(EarisError, match="unplugged"):
            cameras.capture_frame(Modality.IRIS, "light")
        assert service.read_history("light") == [False, True, False]


@pytest.mark.parametrize("name", ["..", "../Ada", "a/b", ".hidden", " ", "a\nb", "__MACOSX"])
def test_name_that_is_not_one_directory_is_rejected(service, dataset_directory, name):
    paths = set(service.directory.rglob("*"))
    assert "name" in service.cli.expect_failure("capture", name, "--out", dataset_directory)
    assert set(service.directory.rglob("*")) == paths


def test_symbolic_link_out_of_the_dataset_is_rejected(service, dataset_directory):
    dataset_directory.mkdir()
    (dataset_directory / "Ada").symlink_to(service.directory)
    assert "symbolic link" in service.cli.expect_failure("capture", "Ada", "--out", dataset_directory)


def test_each_modality_needs_its_own_dataset(service, dataset_directory, ear_frame):
    service.write_config()
    arguments = "capture", "Ada", "--out", dataset_directory, "--count", 1
    assert "ear has no camera" in service.cli.expect_failure(*arguments, "--modality", "ear")
    service.write_config('[recognition]\npolicy = "either"')
    assert "--modality" in service.cli.expect_failure(*arguments)
    service.cli(*arguments, "--modality", "ear")
    assert "holds ear frames" in service.cli.expect_failure(*arguments, "--modality", "iris")


def test_files_belong_to_the_user_who_ran_sudo(service, dataset_directory, ear_frame, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "1234")
    monkeypatch.setenv("SUDO_GID", "5678")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "chown", chown := Mock())
    service.cli("capture", "Ada", "--out", dataset_directory, "--count", 1)
    expected_paths = {dataset_directory, *dataset_directory.rglob("*")}
    assert {call.args for call in chown.mock_calls} == {(path, 1234, 5678) for path in expected_paths}
