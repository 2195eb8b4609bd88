"""Image decoding, shared by the trainer and the device."""

import math
import os
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from device import MAX_IMAGE_PIXELS
from device.domain.errors import ImageError
from device.recognition.arrays import GreyImage
from device.recognition.image_formats import RAW_SUFFIXES, describe_unsupported_format
from device.recognition.image_header import read_header

MAX_FILE_BYTES = 256 * 2**20
MAX_SIDE_PIXELS = 32_000  # OpenCV cannot resample a longer image
STRIP_PIXELS = 2**20  # converted at a time, so that no float copy of a whole image is made
HOT_PIXEL_WINDOW = 5  # a median over this many pixels a side removes a cluster of 12, or two columns


def load_image(file: str | PathLike[str]) -> GreyImage:
    """Read a file as an upright, 8-bit grey frame."""
    if not isinstance(file, str | PathLike):
        raise ImageError(f"an image's path is a str or a Path, not {type(file).__name__}")
    path = Path(file)
    try:
        return _decode_file(path)
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error


def has_image_signature(path: Path) -> bool:
    """Return whether the file starts like one that the decoder reads, whatever its suffix."""
    return path.is_file() and cv2.haveImageReader(_encode_path(path))


def convert_to_grey(pixels: NDArray[Any]) -> GreyImage:
    """Convert a grey, BGR or BGRA array of any bit depth to an 8-bit grey frame."""
    if not isinstance(pixels, np.ndarray):
        kind = "None, which a failed capture returns" if pixels is None else type(pixels).__name__
        raise ImageError(f"a frame is a NumPy array, not {kind}; load_image reads one from a file")
    if pixels.dtype.kind not in "buif":
        raise ImageError(f"an image holds integers or floats, not the dtype {pixels.dtype}")
    if not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in [(), (1,), (3,), (4,)]:
        raise ImageError(f"an image has rows, columns and 1, 3 or 4 channels, not the shape {pixels.shape}")
    if max(pixels.shape) > MAX_SIDE_PIXELS:
        raise ImageError(f"an image may be {MAX_SIDE_PIXELS:,} pixels long, not {max(pixels.shape):,}")
    if pixels.dtype != np.uint8:
        pixels = _scale_to_uint8(pixels[..., :3] if pixels.ndim == 3 else pixels)  # alpha has its own scale
    if pixels.ndim == 3 and pixels.shape[2] > 1:
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return np.ascontiguousarray(pixels.reshape(pixels.shape[:2]))


def _decode_file(path: Path) -> GreyImage:
    is_oversized = path.stat().st_size > MAX_FILE_BYTES
    # Most raw files are TIFFs, of which OpenCV would decode the thumbnail.
    if is_oversized or path.suffix.lower() in RAW_SUFFIXES:
        size_reason = f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        raise ImageError(describe_unsupported_format(path) or size_reason)
    content = path.read_bytes()
    header = read_header(content)
    if header and header.pixel_count > header.pixel_limit:
        raise ImageError(f"over {header.pixel_limit // 10**6} megapixels, the limit for its format")
    page_count = header.page_count if header else _count_decodable_pages(path)
    if page_count > 1:
        raise ImageError(f"holds {page_count} pages or frames; save each as a file of its own")
    orientation = header.avif_orientation if header else None
    flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_IGNORE_ORIENTATION if orientation else 0)
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if content else None
    except cv2.error as error:
        raise ImageError(f"over {MAX_IMAGE_PIXELS // 10**6} megapixels") from error
    if pixels is None:
        reason = describe_unsupported_format(path, content) if content else None
        raise ImageError(reason or "truncated, damaged, empty or not an image")
    return _apply_orientation(convert_to_grey(pixels), orientation or 1)


def _count_decodable_pages(path: Path) -> int:
    """Pillow has no mode for some TIFFs that OpenCV reads, such as those of 64-bit floats."""
    return cv2.imcount(_encode_path(path)) if path.is_file() else 1


def _encode_path(path: Path) -> str:
    return cast(str, os.fsencode(path))  # OpenCV takes bytes too, and a str only if it is valid UTF-8


def _apply_orientation(frame: GreyImage, exif_orientation: int) -> GreyImage:
    if exif_orientation in (5, 6, 7, 8):
        frame = frame.T
    row_step = -1 if exif_orientation in (3, 4, 7, 8) else 1
    column_step = -1 if exif_orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(frame[::row_step, ::column_step])


def _scale_to_uint8(pixels: NDArray[Any]) -> GreyImage:
    peak = max(map(_measure_peak, _iterate_float_strips(pixels)))
    # Sensors put 10, 12 or 14 bits into a 16-bit file, so white is the next full scale above the peak.
    # Resampling can make a frame of floats from 0 to 1 overshoot.
    full_scale = 1 if peak < 2 else 2 ** max(8, int(peak).bit_length()) - 1
    return np.concatenate(
        [
            cv2.convertScaleAbs(strip.clip(0, float(full_scale)), alpha=255 / full_scale)
            for strip in _iterate_float_strips(pixels)
        ]
    )


def _iterate_float_strips(pixels: NDArray[Any]) -> Iterator[NDArray[np.float32]]:
    for strip in np.array_split(pixels, min(math.ceil(pixels.size / STRIP_PIXELS), len(pixels))):
        yield strip.astype(np.float32, order="C")


def _measure_peak(strip: NDArray[np.float32]) -> float:
    """Return the highest value that is not a hot pixel's."""
    if not np.isfinite(strip).all():
        raise ImageError("the image holds NaN or infinite values")
    filtered = cv2.medianBlur(strip, HOT_PIXEL_WINDOW)
    margin = HOT_PIXEL_WINDOW // 2  # the filter replicates the border, so a hot edge would survive it
    interior = filtered[margin:-margin, margin:-margin]
    return float((interior if interior.size else filtered).max())
