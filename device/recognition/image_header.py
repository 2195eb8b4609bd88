"""What OpenCV cannot report before it decodes a file: the size, the page count and an AVIF's rotation."""

import io
import warnings
from typing import TYPE_CHECKING, NamedTuple

from device import MAX_IMAGE_PIXELS
from device.domain.errors import ImageError

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

MAX_COUNTED_PAGES = 100
_ORIENTATION_TAG = 0x0112
_NEW_SUBFILE_TYPE_TAG = 254  # its lowest bit marks a TIFF page as a thumbnail of another

# To try a format after the first five, Pillow imports all of its plugins.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "JPEG2000", "WEBP", "AVIF")
# These decoders need 7 to 25 bytes per pixel and the others at most 5, so each peaks at about 600 MB or less.
_PIXEL_LIMITS = {"TIFF": 64_000_000, "GIF": 64_000_000, "JPEG2000": 25_000_000, "AVIF": 25_000_000}
_PROGRESSIVE_JPEG_PIXEL_LIMIT = 64_000_000

# A fault in the metadata does not affect the pixels, and OpenCV reports one that does.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
# Pillow warns from 89 megapixels on. Appended, so that the filters of a program that uses Earis still apply.
warnings.filterwarnings("ignore", "Image size", RuntimeWarning, r"PIL\.Image$", append=True)


class ImageHeader(NamedTuple):
    pixel_count: int
    pixel_limit: int
    page_count: int  # excluding thumbnails, and at most MAX_COUNTED_PAGES for a TIFF
    avif_orientation: int | None  # as an EXIF value; None for the formats that OpenCV rotates itself


def read_header(content: bytes) -> ImageHeader | None:
    """Return None for an unreadable header, or a format outside _FORMATS."""
    from PIL import Image  # a service that reads only a camera never loads Pillow

    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            return ImageHeader(
                image.width * image.height,
                _get_pixel_limit(image),
                _count_pages(image),
                image.getexif().get(_ORIENTATION_TAG, 1) if image.format == "AVIF" else None,
            )
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageError(f"over {MAX_IMAGE_PIXELS // 10**6} megapixels") from error
    except Exception:  # the plugins raise a dozen types on damaged input, on which the decoder then fails
        return None


def _get_pixel_limit(image: "ImageFile") -> int:
    if image.info.get("progressive"):
        return _PROGRESSIVE_JPEG_PIXEL_LIMIT
    return _PIXEL_LIMITS.get(image.format or "", MAX_IMAGE_PIXELS)


def _count_pages(image: "ImageFile") -> int:
    if image.format == "MPO":  # a JPEG, followed by a camera's preview or gain map
        return 1
    if image.format != "TIFF":
        return getattr(image, "n_frames", 1)
    from PIL.ImageSequence import Iterator as PageIterator

    pages = zip(range(MAX_COUNTED_PAGES), PageIterator(image), strict=False)
    return sum(not (index and page.getexif().get(_NEW_SUBFILE_TYPE_TAG, 0) & 1) for index, page in pages)
