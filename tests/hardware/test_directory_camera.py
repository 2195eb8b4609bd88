import cv2
import numpy as np
import pytest

from device.domain.errors import HardwareError
from device.hardware.cameras import EMPTY_FRAME, directory, open_camera
from device.hardware.config import CameraConfig
from tests.hardware.simulated_time import SimulatedTime


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(directory, "time", SimulatedTime())
    return directory.time


@pytest.fixture
def camera(tmp_path, clock):
    return open_camera(CameraConfig(kind="folder", directory=tmp_path))


def write_image(path, shade):
    temporary_path = path.with_name(".next.png")
    cv2.imwrite(str(temporary_path), np.full((8, 8), shade, np.uint8))
    temporary_path.replace(path)


def capture_shade_and_time(camera):
    frame = camera.capture_frame()
    return frame.pixels[0, 0], round(frame.exposed_at - 1000, 3)


def test_several_images_loop_in_name_order_and_other_files_are_skipped(camera, tmp_path, caplog):
    for shade, name in enumerate(["a.png", "b.PNG"]):
        write_image(tmp_path / name, shade)
    for name in ["Thumbs.db", "._a.png", "aa-truncated.jpg", "z-truncated.jpg"]:
        (tmp_path / name).write_bytes(b"\xff\xd8")
    assert [capture_shade_and_time(camera) for _ in range(4)] == [(0, 0), (1, 0.1), (0, 0.2), (1, 0.3)]
    first_warning, second_warning = caplog.messages
    assert "aa-truncated.jpg" in first_warning
    assert "z-truncated.jpg" in second_warning


def test_unchanged_image_repeats_without_decoding(camera, tmp_path):
    write_image(tmp_path / "a.png", 1)
    first, second = camera.capture_frame(), camera.capture_frame()
    assert second.pixels is first.pixels
    assert second.exposed_at - first.exposed_at == pytest.approx(0.25)


def test_replaced_image_is_returned_at_the_next_poll(camera, clock, tmp_path):
    write_image(tmp_path / "a.png", 1)
    camera.capture_frame()
    clock.scheduled_actions.append((1000.02, lambda: write_image(tmp_path / "a.png", 2)))
    assert capture_shade_and_time(camera) == (2, 0.024)


def test_image_is_dated_when_it_was_written(camera, clock, tmp_path):
    write_image(tmp_path / "a.png", 1)
    clock.epoch = (tmp_path / "a.png").stat().st_ctime - clock.now
    clock.now += 0.1
    assert capture_shade_and_time(camera) == (1, 0)


def test_polling_slows_down_while_the_image_is_unchanged(camera, clock, tmp_path):
    write_image(tmp_path / "a.png", 1)
    for _ in range(7):
        clock.sleeps.clear()
        camera.capture_frame()
    assert max(clock.sleeps) == directory.IDLE_POLL_SECONDS


def test_empty_directory_gives_blank_frames_until_an_image_appears(camera, clock, tmp_path):
    assert camera.capture_frame().pixels is EMPTY_FRAME
    assert capture_shade_and_time(camera) == (128, 0.25)
    clock.scheduled_actions.append((1000.29, lambda: write_image(tmp_path / "a.png", 1)))
    shade, exposed_at = capture_shade_and_time(camera)
    assert shade == 1
    assert exposed_at <= 0.5


@pytest.mark.parametrize("remove_image", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_removed_or_damaged_image_is_not_repeated(camera, clock, tmp_path, remove_image):
    write_image(tmp_path / "a.png", 1)
    camera.capture_frame()
    clock.scheduled_actions.append((1000.1, lambda: remove_image(tmp_path / "a.png")))
    assert [capture_shade_and_time(camera) for _ in range(2)] == [(128, 0.25), (128, 0.5)]


@pytest.mark.parametrize("names", [["a.png"], ["a.png", "b.png"]])
def test_unreadable_file_is_logged_once_and_forgotten_when_removed(camera, tmp_path, caplog, names):
    for _ in range(2):
        caplog.clear()
        for name in names:
            (tmp_path / name).touch()
        assert all(camera.capture_frame().pixels is EMPTY_FRAME for _ in range(3))
        assert len(caplog.messages) == len(names)
        for name in names:
            (tmp_path / name).unlink()
        camera.capture_frame()


def test_missing_directory_is_a_fault(camera, tmp_path):
    tmp_path.rmdir()
    with pytest.raises(HardwareError, match=f"{tmp_path}: No such file"):
        camera.capture_frame()
