"""Listing the image and video files of a directory tree."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from device.domain.errors import DatasetError
from device.recognition.image_formats import has_media_suffix

IGNORED_DIRECTORIES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def list_media_files(directory: Path) -> Iterator[Path]:
    """Yield, in natural order, each file below `directory` that has a media suffix or decodable content."""
    for path, is_directory in list_entries(directory):
        if is_directory:
            yield from list_media_files(path)
        elif has_media_suffix(path) or _has_image_content(path):
            yield path


def list_entries(directory: Path) -> list[tuple[Path, bool]]:
    """Return each visible entry in natural order, with whether it is a directory."""
    try:
        # Unlike Path.is_dir, DirEntry.is_dir raises on a permission error, so nobody is skipped silently.
        return [
            (directory / entry.name, entry.is_dir())
            for entry in sorted(os.scandir(directory), key=lambda entry: get_natural_sort_key(entry.name))
            if not entry.name.startswith(".") and entry.name not in IGNORED_DIRECTORIES
        ]
    except OSError as error:
        raise DatasetError(f"{error.filename}: {error.strerror}") from error


def _has_image_content(path: Path) -> bool:
    from device.recognition.images import has_image_signature  # commands without images never load OpenCV

    return has_image_signature(path)


def get_natural_sort_key(name: str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name), name
