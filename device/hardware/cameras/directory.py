"""A directory of images as a camera."""

import logging
import math
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from device.domain.errors import HardwareError, ImageError
from device.hardware.frames import Frame
from device.recognition.arrays import GreyImage
from device.recognition.image_formats import has_media_suffix
from device.recognition.images import load_image

EMPTY_FRAME = np.full((480, 640), 128, np.uint8)
SEQUENCE_INTERVAL_SECONDS = 0.1  # between the frames of a directory with several images
REPEAT_INTERVAL_SECONDS = 0.25  # between the frames of an unchanged image or an empty directory
ACTIVE_POLL_SECONDS = 0.008
IDLE_POLL_SECONDS = 0.025
IDLE_AFTER_SECONDS = 1.0  # since the image last changed

log = logging.getLogger(__name__)


class _FileVersion(NamedTuple):
    inode: int
    mtime_ns: int
    size: int


class DirectoryCamera:
    """Loops over several images in name order, or watches a single image for changes.

    A directory without a readable image gives `EMPTY_FRAME`.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._queued_paths: list[Path] = []
        self._unreadable_paths: set[Path] = set()
        self._frame = Frame(EMPTY_FRAME, -math.inf)
        self._loaded_version: _FileVersion | None = None  # of the single image in `_frame`
        self._changed_at = -math.inf

    def capture_frame(self) -> Frame:
        frame = None
        while frame is None:
            frame = self._capture_queued_image() if self._queued_paths else self._scan_directory()
        self._frame = frame
        return frame

    def close(self) -> None:
        pass

    def _scan_directory(self) -> Frame | None:
        """Return None if the directory has changed, and must be scanned again."""
        directory_version = _read_version(self._directory)  # before the listing, so that no change is missed
        paths = self._list_images()
        self._unreadable_paths.intersection_update(paths)
        if len(paths) == 1:
            return self._capture_single_image(paths[0])
        self._loaded_version = None
        if paths:
            self._queued_paths = sorted(paths, reverse=True)
            return self._capture_queued_image() or Frame(EMPTY_FRAME, time.monotonic())
        if self._wait_for_change(self._directory, directory_version):
            return None
        return Frame(EMPTY_FRAME, time.monotonic())

    def _capture_queued_image(self) -> Frame | None:
        time.sleep(max(self._frame.exposed_at + SEQUENCE_INTERVAL_SECONDS - time.monotonic(), 0))
        while self._queued_paths:
            exposed_at = time.monotonic()
            if (pixels := self._load_image(self._queued_paths.pop())) is not None:
                return Frame(pixels, exposed_at)
        return None

    def _capture_single_image(self, path: Path) -> Frame | None:
        version = _read_version(path)
        if version is not None and version == self._loaded_version:
            pixels = self._frame.pixels
        else:
            exposed_at = self._get_change_time(path)
            if (loaded_pixels := self._load_image(path)) is not None:
                self._loaded_version, self._changed_at = version, exposed_at
                return Frame(loaded_pixels, exposed_at)
            self._loaded_version, pixels = None, EMPTY_FRAME
        return None if self._wait_for_change(path, version) else Frame(pixels, time.monotonic())

    def _wait_for_change(self, path: Path, version: _FileVersion | None) -> bool:
        """Return whether `path` changed before the next repeat was due."""
        repeat_at = self._frame.exposed_at + REPEAT_INTERVAL_SECONDS
        while (now := time.monotonic()) < repeat_at:
            is_idle = now - self._changed_at > IDLE_AFTER_SECONDS
            time.sleep(min(IDLE_POLL_SECONDS if is_idle else ACTIVE_POLL_SECONDS, repeat_at - now))
            if _read_version(path) != version:
                return True
        return False

    def _get_change_time(self, path: Path) -> float:
        """Return when the file appeared, so that one written before a lamp switched is not dated after it."""
        now = time.monotonic()
        try:
            age_seconds = time.time() - path.stat().st_ctime  # unlike mtime, a rename updates it
        except OSError:
            return now
        if not 0 <= age_seconds < REPEAT_INTERVAL_SECONDS:  # an older image counts as a repeat
            return now
        return max(now - age_seconds, math.nextafter(self._frame.exposed_at, math.inf))

    def _load_image(self, path: Path) -> GreyImage | None:
        try:
            return load_image(path)
        except ImageError as error:
            if path not in self._unreadable_paths:
                self._unreadable_paths.add(path)
                log.warning("skipped %s", error)
            return None

    def _list_images(self) -> list[Path]:
        try:
            entries = list(self._directory.iterdir())
        except OSError as error:
            raise HardwareError(f"the camera's directory {self._directory}: {error.strerror}") from error
        return [path for path in entries if has_media_suffix(path) and path.name[0] != "."]


def _read_version(path: Path) -> _FileVersion | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _FileVersion(status.st_ino, status.st_mtime_ns, status.st_size)
