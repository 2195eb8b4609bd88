"""The Python API, for programs with their own capture loop. See docs/api.md."""

from collections.abc import Iterable
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from device.domain.denial import DenialReason
from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.domain.person import Person
from device.operations.gallery_cache import GalleryCache
from device.operations.identification import Answer, identify_image, resolve_modality
from device.operations.image_enrolment import ImageEnroller
from device.operations.models import install_model
from device.operations.people import remove_person
from device.recognition.images import convert_to_grey, load_image
from device.recognition.model import read_model
from device.storage.roster import Roster

__all__ = ["Answer", "DenialReason", "Earis", "EarisError", "Modality", "Person", "load_image"]


class Earis:
    """A state directory, created if missing, and shared with the `device` command and a running door.

    A frame is a grey, BGR or BGRA array. `modality` is needed for the first ear, and if both are in use.
    """

    def __init__(self, state: str | PathLike[str]) -> None:
        self._roster = Roster(Path(state))
        self._galleries = GalleryCache(self._roster)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._roster.close()

    def install(self, model: str | PathLike[str], *, force: bool = False) -> dict[str, str]:
        """Install a file from `trainer export`. Return the reason for each packed person not enrolled."""
        return install_model(self._roster, read_model(Path(model)), force=force).skipped

    def enrol(self, name: str, frames: Iterable[NDArray[Any]], modality: Modality | None = None) -> Person:
        """Enrol from the first 40 usable frames, more than half of which must match one another."""
        _check_name(name)
        is_one_frame = isinstance(frames, np.ndarray) and (
            frames.ndim < 3 or frames.shape[2:] in [(3,), (4,)]
        )
        if is_one_frame or isinstance(frames, str) or not isinstance(frames, Iterable):
            kind = "a single frame" if is_one_frame else type(frames).__name__
            raise EarisError(f"frames is a list or another iterable of frames, not {kind}")
        enroller = ImageEnroller(self._galleries, self._resolve_modality(modality))
        return enroller.enrol_person(name, map(convert_to_grey, frames)).person

    def identify(
        self, frame: NDArray[Any], modality: Modality | None = None, stranger_rate: float | None = None
    ) -> Answer:
        """Identify an iris or ear. There is no presentation attack detection: a photograph can pass."""
        modality = self._resolve_modality(modality)
        return identify_image(self._galleries, modality, convert_to_grey(frame), stranger_rate, date.today())

    def people(self) -> list[Person]:
        return self._roster.list_people()

    def remove(self, name: str) -> None:
        """Erase a person, with their samples and templates."""
        _check_name(name)
        remove_person(self._roster, name)

    def _resolve_modality(self, modality: Modality | None) -> Modality:
        if modality is not None and modality not in list(Modality):
            raise EarisError(f"modality is one of {', '.join(Modality)} or None, not {modality!r}")
        return resolve_modality(self._roster, modality)


def _check_name(name: object) -> None:
    if not isinstance(name, str):
        raise EarisError(f"name is a str, not {type(name).__name__}")
