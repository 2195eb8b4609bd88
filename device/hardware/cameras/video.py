"""A video file as a camera."""

import math
import time
from pathlib import Path

import cv2

from device.domain.errors import HardwareError
from device.hardware.frames import Frame
from device.recognition.images import convert_to_grey

MIN_FRAME_RATE = 1.0  # a slower video would approach the capture timeout
MAX_LAG_SECONDS = 1.0  # playback pauses over a longer gap between captures
MAX_SKIP_SECONDS = 0.25  # the time that one capture may spend on decoding frames that it skips


class VideoCamera:
    """Plays a file in real time and in a loop, skipping the frames that a slow caller has missed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._capture = self._open_file()
        frame_rate = self._capture.get(cv2.CAP_PROP_FPS)
        if not MIN_FRAME_RATE <= frame_rate < math.inf:
            self.close()
            raise HardwareError(
                f"the camera's video {path}: its frame rate is {frame_rate:g}, "
                f"and the minimum is {MIN_FRAME_RATE:g}"
            )
        self._period_seconds = 1 / frame_rate
        self._next_frame_at = -math.inf

    def capture_frame(self) -> Frame:
        started_at = time.monotonic()
        exposed_at = self._next_frame_at
        if started_at - exposed_at > MAX_LAG_SECONDS:
            exposed_at = started_at
        self._grab_frame()
        while exposed_at + self._period_seconds <= started_at:
            if time.monotonic() - started_at > MAX_SKIP_SECONDS:
                exposed_at = time.monotonic()  # decoding is too slow for real time, so playback slows down
                break
            self._grab_frame()
            exposed_at += self._period_seconds
        is_decoded, pixels = self._capture.retrieve()
        if not is_decoded:
            raise self._build_decoding_error()
        frame = Frame(convert_to_grey(pixels), exposed_at)
        self._next_frame_at = exposed_at + self._period_seconds
        time.sleep(max(exposed_at - time.monotonic(), 0))
        return frame

    def close(self) -> None:
        self._capture.release()

    def _open_file(self) -> cv2.VideoCapture:
        try:
            self._path.open("rb").close()  # OpenCV does not report why a file does not open
        except OSError as error:
            raise HardwareError(f"the camera's video {self._path}: {error.strerror}") from error
        capture = cv2.VideoCapture(str(self._path), cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise self._build_decoding_error()
        return capture

    def _grab_frame(self) -> None:
        if self._capture.grab():
            return
        self._capture.release()
        self._capture = self._open_file()  # not every container can seek to its start
        if not self._capture.grab():
            raise self._build_decoding_error()

    def _build_decoding_error(self) -> HardwareError:
        return HardwareError(f"the camera's video {self._path}: truncated, damaged, empty or not a video")
