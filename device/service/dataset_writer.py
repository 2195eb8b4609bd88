"""Adding one person's frames to a dataset, as files that only their owner can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2

from device.domain.errors import DatasetError
from device.domain.modality import Modality
from device.domain.person import validate_field
from device.domain.text import normalise_text
from device.files import is_missing, open_atomic
from device.recognition.arrays import GreyImage
from device.recognition.dataset_files import IGNORED_DIRECTORIES


class DatasetWriter:
    """Writes `root/name/MODALITY-LABEL-NUMBER.png`. The constructor creates the directories."""

    def __init__(self, root: Path, name: str, modality: Modality) -> None:
        self.name, self.modality = normalise_text(name), modality
        self.directory = root / self.name
        _validate_name(self.name)
        with self._translate_errors():
            for other in set(Modality) - {modality}:
                if any(root.glob(f"*/{other}-*-*.png")):
                    raise DatasetError(f"{root} holds {other} frames; give the {modality} its own --out")
            if self.directory.is_symlink():
                raise DatasetError(f"{self.directory} is a symbolic link, which may lead out of {root}")
            _create_private_directory(self.directory)
            self.directory.chmod(0o700)  # it may have existed

    def write_frame(self, frame: GreyImage, label: str) -> Path:
        paths = (self.directory / f"{self.modality}-{label}-{number:03}.png" for number in count(1))
        with self._translate_errors():
            path = next(path for path in paths if not os.path.lexists(path))
            with open_atomic(path, overwrite=False) as file:
                file.write(cv2.imencode(".png", frame)[1].tobytes())
            _transfer_to_sudo_user(path)
        return path

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DatasetError(f"cannot write to {self.directory}: {error.strerror}") from error


def _validate_name(name: str) -> None:
    validate_field("name", name)  # `device enrol --from` must accept the name
    if "/" in name or name.startswith(".") or name in IGNORED_DIRECTORIES:
        raise DatasetError(
            f"NAME {name!r} cannot name a dataset's directory: "
            "it contains '/', starts with '.', or is reserved"
        )


def _create_private_directory(directory: Path) -> None:
    for path in (*reversed(directory.parents), directory):
        if is_missing(path):
            path.mkdir(mode=0o700)
            _transfer_to_sudo_user(path)
    if not directory.is_dir():
        raise DatasetError(f"{directory} is not a directory")


def _transfer_to_sudo_user(path: Path) -> None:
    """An installed door needs sudo, and its operator must be able to copy the dataset to a workstation."""
    user_id, group_id = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and user_id.isdecimal() and group_id.isdecimal():
        os.chown(path, int(user_id), int(group_id), follow_symlinks=False)
