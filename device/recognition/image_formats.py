"""The image formats that Earis reads, and the media formats that it can only name."""

import re
from pathlib import PurePath
from typing import NamedTuple

IMAGE_SUFFIXES = frozenset(
    {".avif", ".gif", ".png", ".apng", ".webp", ".tif", ".tiff", ".bmp", ".dib"}
    | {".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".pam", ".pfm", ".hdr", ".ras", ".sr"}
)
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2"})


class _UnsupportedFormat(NamedTuple):
    name: str
    suffixes: frozenset[str] | set[str]
    signature: bytes  # a regular expression for the start of the file
    remedy: str = "convert it to PNG or JPEG"


_UNSUPPORTED_FORMATS = (
    _UnsupportedFormat("a camera raw image", RAW_SUFFIXES, rb"....ftypcrx "),
    _UnsupportedFormat("a HEIC image", {".heic", ".heif", ".hif"}, rb"....ftyp(hei|hev|m[is]f1(?!.*avi))"),
    _UnsupportedFormat("a JPEG XL image", {".jxl"}, rb"\xff\x0a|....JXL "),
    _UnsupportedFormat("an OpenEXR image", {".exr"}, rb"v/1\x01"),
    _UnsupportedFormat("a Photoshop image", {".psd"}, rb"8BPS"),
    _UnsupportedFormat("a DICOM image", {".dcm"}, rb".{128}DICM"),
    _UnsupportedFormat("a PDF document", set(), rb"%PDF", "export its image as PNG or JPEG"),
    _UnsupportedFormat(
        "a video",
        {".3gp", ".avi", ".h264", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".webm", ".wmv"},
        rb"....ftyp(?!avi|m[is]f1)|RIFF....AVI |\x1a\x45\xdf\xa3",
        "save its frames as PNG or JPEG files",
    ),
)


def describe_unsupported_format(path: PurePath, content: bytes = b"") -> str | None:
    """Return the format and a remedy, if the file's `content` or else its suffix is of a known format."""
    by_content = (each for each in _UNSUPPORTED_FORMATS if re.match(each.signature, content[:132], re.DOTALL))
    by_suffix = (each for each in _UNSUPPORTED_FORMATS if path.suffix.lower() in each.suffixes)
    found = next(by_content, None) or next(by_suffix, None)
    return f"{found.name}, which Earis does not decode; {found.remedy}" if found else None


def has_media_suffix(path: PurePath) -> bool:
    """Return whether the suffix is that of an image or a video, decodable or not."""
    return path.suffix.lower() in IMAGE_SUFFIXES or describe_unsupported_format(path) is not None
