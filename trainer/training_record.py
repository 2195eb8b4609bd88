"""Which images a model was trained on, in a file beside it.

A digest would tell anyone who has an image that it was used, so the model itself, which goes to the door
and may be shared, holds none.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from device.recognition.model import STARTER_PATHS, Model, read_model

SUFFIX = ".training.json"


class _Record(msgspec.Struct):
    model_sha256: str
    image_sha256: list[str]


def get_record_path(model_path: Path) -> Path:
    return Path(f"{model_path}{SUFFIX}")


def encode_record(model: Model, image_paths: Iterable[Path]) -> bytes:
    digests = set() if is_starter(model) else set(filter(None, map(_hash_file, image_paths)))
    return msgspec.json.encode(_Record(hashlib.sha256(model.to_bytes()).hexdigest(), sorted(digests)))


def find_training_images(model_path: Path, image_paths: Iterable[Path]) -> set[Path] | None:
    """Return those of `image_paths` that the model was trained on, or None if it has no record.

    The record is found by content among those in the model's directory, so the model may be renamed.
    """
    model_digest = _hash_file(model_path)
    for path in model_path.parent.glob(f"*{SUFFIX}"):
        with suppress(OSError, msgspec.DecodeError):
            record = msgspec.json.decode(path.read_bytes(), type=_Record)
            if record.model_sha256 == model_digest:
                digests = set(record.image_sha256)
                return {path for path in image_paths if _hash_file(path) in digests}
    return None


def is_starter(model: Model) -> bool:
    """A starter was fitted on generated images only. An export may keep it."""
    return model.matcher == read_model(STARTER_PATHS[model.modality]).matcher


def _hash_file(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:  # an unreadable image is reported as a rejection
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None
