import cv2
import numpy as np
import pytest

from device.domain.errors import HardwareError
from device.hardware.cameras import open_camera, video
from device.hardware.config import CameraConfig
from tests.hardware.simulated_time import SimulatedTime


def write_video(path, frame_rate=20, frame_count=10):
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"MJPG"), frame_rate, (64, 48))
    for index in range(frame_count):
        writer.write(np.full((48, 64, 3), 20 * index, np.uint8))
    writer.release()
    return CameraConfig(kind="video", path=path)


def capture_index_and_time(camera):
    frame = camera.capture_frame()
    assert frame.pixels.shape == (48, 64)
    return round(frame.pixels.mean() / 20), round(frame.exposed_at - 1000, 3)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(video, "time", SimulatedTime())
    return video.time


@pytest.fixture
def camera(tmp_path, clock):
    camera = open_camera(write_video(tmp_path / "eye.avi"))
    assert capture_index_and_time(camera) == (0, 0)
    yield camera
    camera.close()


def test_video_loops_at_its_own_frame_rate(camera, clock):
    for index in range(1, 25):
        assert capture_index_and_time(camera) == (index % 10, index / 20)
        assert clock.now == pytest.approx(1000 + index / 20)


def test_slow_caller_skips_frames(camera, clock):
    clock.now += 0.62
    assert capture_index_and_time(camera) == (2, 0.6)


def test_playback_pauses_over_a_long_gap(camera, clock):
    clock.now += 86_400
    assert capture_index_and_time(camera) == (1, 86_400)


def test_skipping_ends_when_its_time_limit_is_exceeded(camera, clock, monkeypatch):
    monkeypatch.setattr(video, "MAX_SKIP_SECONDS", -1)
    clock.now += 0.62
    assert capture_index_and_time(camera) == (1, 0.62)


def test_missing_file_is_a_fault(tmp_path):
    with pytest.raises(HardwareError, match=r"eye\.mp4: No such file"):
        open_camera(CameraConfig(kind="video", path=tmp_path / "eye.mp4"))


@pytest.mark.parametrize("content", [b"", b"not a video" * 100])
def test_undecodable_file_is_a_fault(tmp_path, content):
    (tmp_path / "eye.mp4").write_bytes(content)
    with pytest.raises(HardwareError, match=r"eye\.mp4: .* not a video"):
        open_camera(CameraConfig(kind="video", path=tmp_path / "eye.mp4"))


def test_video_without_frames_is_a_fault(tmp_path):
    with pytest.raises(HardwareError, match=r"eye\.avi"):
        open_camera(write_video(tmp_path / "eye.avi", frame_count=0)).capture_frame()


def test_frame_rate_below_the_minimum_is_a_fault(tmp_path):
    with pytest.raises(HardwareError, match=r"eye\.avi: its frame rate is 0\.5"):
        open_camera(write_video(tmp_path / "eye.avi", frame_rate=0.5))
