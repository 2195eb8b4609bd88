import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from device.domain.errors import ImageError
from device.recognition.images import convert_to_grey, load_image

NOISE = np.random.default_rng(0).integers(0, 256, (6, 8), np.uint8)
IMAGE = cv2.resize(NOISE, (128, 96), interpolation=cv2.INTER_CUBIC)
EXIF_ORIENTATION_TAG = 0x0112
NEW_SUBFILE_TYPE_TAG = 254
# How a camera stores the upright IMAGE, for each value of the EXIF tag.
PIXELS_BY_ORIENTATION = {
    1: IMAGE,
    2: IMAGE[:, ::-1],
    3: IMAGE[::-1, ::-1],
    4: IMAGE[::-1],
    5: IMAGE.T,
    6: np.rot90(IMAGE),
    7: IMAGE[::-1, ::-1].T,
    8: np.rot90(IMAGE, -1),
}


def assert_matches_image(frame):
    assert frame.dtype == np.uint8
    assert frame.shape == IMAGE.shape
    assert np.abs(frame.astype(int) - IMAGE).mean() < 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("orientation", PIXELS_BY_ORIENTATION)
def test_every_exif_orientation_loads_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = orientation
    path = tmp_path / f"photo.{suffix}"
    Image.fromarray(PIXELS_BY_ORIENTATION[orientation]).save(path, exif=exif, quality=95)
    assert_matches_image(load_image(path))


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *[(mode, "a.png") for mode in ("L", "LA", "P", "RGB", "RGBA")],
        *[(mode, "a.tiff") for mode in ("L", "LA", "P", "RGB", "RGBA", "CMYK")],
        *[(mode, "a.JPG") for mode in ("L", "RGB", "CMYK")],
        *[(mode, "a.bmp") for mode in ("L", "P", "RGB", "RGBA")],
        *[(mode, f"a.{suffix}") for mode in ("L", "RGB") for suffix in ("jp2", "j2k", "jfif", "avif", "gif")],
        ("L", "a.pgm"),
        ("RGB", "a.ppm"),
        ("RGBA", "a.webp"),
        ("L", "Zoë 李.PNG"),
    ],
)
def test_every_colour_mode_loads_as_grey(tmp_path, mode, name):
    options = {} if name.endswith(("tiff", "gif")) else {"quality": 95}
    Image.fromarray(IMAGE).convert(mode).save(tmp_path / name, **options)
    assert_matches_image(load_image(tmp_path / name))


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm", "jp2"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_high_bit_depth_image_keeps_its_brightness(tmp_path, bits, suffix):
    pixels = (IMAGE * ((2**bits - 1) / 255)).astype(np.uint16)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), pixels, [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000])
    assert_matches_image(load_image(tmp_path / f"a.{suffix}"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif", "pgm", "webp", "jp2", "avif", "gif"])
@pytest.mark.parametrize("kept_fraction", [0, 0.5, 0.9])
def test_truncated_image_is_rejected_with_its_name(tmp_path, suffix, kept_fraction):
    path = tmp_path / f"truncated.{suffix}"
    Image.fromarray(IMAGE).save(path)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept_fraction * len(content))])
    with pytest.raises(ImageError, match=path.name):
        load_image(path)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side_pixels", [11_000, 20_000])  # Pillow warns of the first, and refuses the second
def test_excessive_pixel_count_is_rejected_from_header(tmp_path, side_pixels):
    png = bytearray(cv2.imencode(".png", IMAGE)[1])
    png[16:24] = struct.pack(">II", side_pixels, side_pixels)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "oversized.png").write_bytes(png)
    # This process imported OpenCV first, as a program with its own capture loop does, so OpenCV has no limit.
    with pytest.raises(ImageError, match="over 100 megapixels"):
        load_image(tmp_path / "oversized.png")


def test_costly_format_has_a_lower_pixel_limit(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.j2k")
    content = bytearray((tmp_path / "a.j2k").read_bytes())
    content[8:16] = struct.pack(">II", 6000, 6000)
    (tmp_path / "a.j2k").write_bytes(content)
    with pytest.raises(ImageError, match="over 25 megapixels"):
        load_image(tmp_path / "a.j2k")


def test_oversized_file_is_rejected_before_reading(tmp_path):
    with (tmp_path / "oversized.tif").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(ImageError, match="256 MiB"):
        load_image(tmp_path / "oversized.tif")


@pytest.mark.parametrize(
    "pixels",
    [np.zeros(9), np.zeros((0, 9)), np.zeros((9, 9, 2)), np.full((9, 9), np.nan), np.zeros((9, 33_000))],
)
def test_invalid_array_is_rejected(pixels):
    with pytest.raises(ImageError):
        convert_to_grey(pixels)


@pytest.mark.parametrize("frame", [None, "a.png", [[1]], Image.new("L", (9, 9)), np.full((9, 9), "a")])
def test_value_that_is_no_numeric_array_is_rejected(frame):
    with pytest.raises(ImageError, match=r"NumPy array|dtype"):
        convert_to_grey(frame)


@pytest.mark.parametrize("region", [np.s_[40, 50], np.s_[0, 0], np.s_[9:12, 9:12], np.s_[:, 7], np.s_[0]])
@pytest.mark.parametrize(
    ("dtype", "white", "hot_value"),
    [(np.uint16, 1023, 65535), (np.uint16, 1023, 1024), (np.float32, 1, 1.01), (np.float64, 1, 1e30)],
)
def test_hot_pixels_do_not_darken_the_frame(dtype, white, hot_value, region):
    pixels = (IMAGE * (white / 255)).astype(dtype)
    pixels[region] = hot_value
    frame = convert_to_grey(pixels)
    assert (frame[region] == 255).all()
    frame[region] = IMAGE[region]
    assert_matches_image(frame)


def test_opaque_alpha_does_not_darken_the_frame():
    pixels = np.dstack([IMAGE.astype(np.uint16) * 4] * 3 + [np.full(IMAGE.shape, 65535, np.uint16)])
    assert_matches_image(convert_to_grey(pixels))


def test_high_bit_depth_conversion_needs_no_float_copy():
    pixels = np.zeros((4000, 4000), np.uint16)
    tracemalloc.start()
    convert_to_grey(pixels)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 3 * pixels.size


@pytest.mark.parametrize("suffix", ["tif", "gif", "webp", "png", "avif"])
def test_file_with_several_pages_is_rejected(tmp_path, suffix):
    first, *others = map(Image.fromarray, [IMAGE, 255 - IMAGE, IMAGE // 2])
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=others)
    with pytest.raises(ImageError, match="holds 3 pages or frames"):
        load_image(tmp_path / f"a.{suffix}")


def test_preview_in_a_camera_jpeg_is_not_a_page(tmp_path):
    preview = Image.fromarray(IMAGE[::4, ::4])
    Image.fromarray(IMAGE).save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview], quality=95)
    assert_matches_image(load_image(tmp_path / "a.jpg"))


def test_stack_of_64_bit_floats_is_rejected(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [IMAGE / 255] * 2)
    with pytest.raises(ImageError, match="holds 2 pages or frames"):
        load_image(tmp_path / "a.tif")


def test_tiff_thumbnail_is_not_a_page(tmp_path):
    thumbnail = Image.fromarray(IMAGE[::4, ::4])
    thumbnail.encoderinfo = {"tiffinfo": {NEW_SUBFILE_TYPE_TAG: 1}}
    Image.fromarray(IMAGE).save(tmp_path / "a.tif", save_all=True, append_images=[thumbnail])
    assert_matches_image(load_image(tmp_path / "a.tif"))


@pytest.mark.parametrize("name", ["a.HEIC", "renamed.jpg"])
def test_heic_is_named_and_not_called_damaged(tmp_path, name):
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(200))
    with pytest.raises(ImageError, match="a HEIC image, which Earis does not decode; convert"):
        load_image(tmp_path / name)


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "mp4v"), ("avi", "MJPG"), ("mkv", "MJPG")])
def test_video_is_named_and_not_called_damaged(tmp_path, suffix, codec):
    path = tmp_path / f"a.{suffix}"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, IMAGE.shape[::-1])
    writer.write(np.dstack([IMAGE] * 3))
    writer.release()
    with pytest.raises(ImageError, match="a video, which Earis does not decode"):
        load_image(path.rename(tmp_path / "no-suffix"))


def test_thumbnail_of_a_raw_file_is_not_decoded(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.dng", "TIFF")
    with pytest.raises(ImageError, match="a camera raw image"):
        load_image(tmp_path / "a.dng")
