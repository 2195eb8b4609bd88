import os

import pytest

from device.domain.errors import DatasetError
from device.recognition.dataset import read_dataset, scan_dataset
from tests.support import ADA, save_eye


def create_files(root, *relative_paths):
    for relative_path in relative_paths:
        (root / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (root / relative_path).touch()


def read_file_names(root, pattern=None):
    return {name: [path.name for path in paths] for name, paths in read_dataset(root, pattern).items()}


def test_other_files_are_ignored_and_images_are_in_natural_order(tmp_path):
    ignored_paths = ["ada/Thumbs.db", "ada/._2.png", ".DS_Store", "__MACOSX/ada/2.png", "notes.txt"]
    create_files(tmp_path, "ada/10.JPG", "ada/2.png", *ignored_paths)
    assert read_file_names(tmp_path) == {"ada": ["2.png", "10.JPG"]}


def test_identity_is_normalised_to_nfc(tmp_path):
    create_files(tmp_path, "Zoe\u0308/1.png")
    assert list(read_dataset(tmp_path)) == ["Zo\u00eb"]


def test_each_side_is_an_identity(tmp_path):
    create_files(tmp_path, "ada/left/1.png", "ada/right/2.png")
    assert read_file_names(tmp_path) == {"ada-left": ["1.png"], "ada-right": ["2.png"]}


def test_only_a_side_subdirectory_gives_a_side(tmp_path):
    left, right, flat = "Ada/L/1.png", "ada/Right/2.png", "Jean-L/3.png"
    create_files(tmp_path, left, right, flat)
    assert scan_dataset(tmp_path).group_people() == {
        "Ada": {"left": [tmp_path / left], "right": [tmp_path / right]},
        "Jean-L": {None: [tmp_path / flat]},
    }
    assert scan_dataset(tmp_path).get_sides() == {tmp_path / left: "left", tmp_path / right: "right"}
    assert list(read_dataset(tmp_path)) == ["Ada-L", "Jean-L", "ada-Right"]


def test_flat_directory_requires_pattern(tmp_path):
    create_files(tmp_path, "001_1.bmp", "001_2.bmp", "002_1.bmp")
    with pytest.raises(DatasetError, match="--pattern"):
        read_dataset(tmp_path)
    assert read_file_names(tmp_path, "{person}_*") == {
        "001": ["001_1.bmp", "001_2.bmp"],
        "002": ["002_1.bmp"],
    }


def test_directory_without_images_is_rejected(tmp_path):
    create_files(tmp_path, "ada/notes.txt")
    with pytest.raises(DatasetError, match="holds no images"):
        read_dataset(tmp_path)


def test_entry_that_cannot_be_inspected_is_an_error(tmp_path):
    create_files(tmp_path, "ada/1.png")
    (tmp_path / "bob").symlink_to("bob")
    with pytest.raises(DatasetError, match="bob: Too many levels"):
        read_dataset(tmp_path)


def test_missing_root_is_named(tmp_path):
    with pytest.raises(DatasetError, match="absent: No such file"):
        read_dataset(tmp_path / "absent")


@pytest.mark.parametrize(
    ("pattern", "paths", "expected"),
    [
        ("{person}_*", ["001/1/001_1_1.bmp", "002/2/002_2_1.bmp"], ["001", "002"]),
        ("{person}_*", ["Ada_1/img_1.png", "Bob_2/img_1.png"], ["Ada", "Bob"]),
        ("S1{person}{side}*", ["001/L/S1001L01.jpg", "001/R/S1001R01.jpg"], ["001-L", "001-R"]),
        ("S1{person}{side}*", ["S1001L01.jpg", "S1012R02.jpg"], ["001-L", "012-R"]),
        ("{person}/{side}/*", ["7/1/a.png", "7/2/a.png"], ["7-L", "7-R"]),
        ("{person}_{side}_*", ["7_0_1.png", "7_1_1.png"], ["7-L", "7-R"]),
        ("{person}_{side}_*", ["7_01_1.png", "7_02_1.png"], ["7-L", "7-R"]),
        ("{person}{side}??", ["010201.bmp", "100101.bmp", "1000101.bmp"], ["01-R", "10-L", "100-L"]),
        ("{person}_{number}", ["Ada_Byron_1.png", "Ada_King_12.png"], ["Ada_Byron", "Ada_King"]),
        ("./{person}/**/*.png", ["ada/a/b/1.png"], ["ada"]),
    ],
)
def test_pattern_gives_identities(tmp_path, pattern, paths, expected):
    create_files(tmp_path, *paths)
    assert list(read_dataset(tmp_path, pattern)) == expected


def test_side_with_three_numbers_is_rejected(tmp_path):
    create_files(tmp_path, "7/1/a.png", "7/2/a.png", "7/3/a.png")
    with pytest.raises(DatasetError, match="matches the numbers 1, 2, 3"):
        read_dataset(tmp_path, "{person}/{side}/*")


def test_pattern_that_matches_nothing_is_answered_with_a_checked_one(tmp_path):
    create_files(tmp_path, "001_1.bmp", "001_2.bmp", "002_1.bmp")
    with pytest.raises(
        DatasetError, match=r"matches no image.*'\{person\}_\*' gives 2 identities \(001, 002\)"
    ):
        read_dataset(tmp_path, "{person}-*")


@pytest.mark.parametrize(
    "names",
    [
        [f"ear-{lamp}_lamp-001.png" for lamp in ("left", "right")],
        [f"000_{view}_ear.jpg" for view in ("back", "down", "front", "left", "right", "up", "zoom")],
        ["Ada L King 1.png", "Ada L King R.png", "Ada L King 2.png"],
        ["l-1.png", "l-2.png"],
        [f"2024010{day}_{shot}.png" for day in range(1, 10) for shot in (1, 2)],
        [f"{view}_{shot}.png" for view in ("front", "left", "right", "up", "down") for shot in (1, 2)],
        [f"iris-{lamp}-{shot:03}.png" for lamp in ("no_lamp", "light") for shot in range(1, 21)],
    ],
)
def test_lamps_views_dates_initials_and_a_lone_side_do_not_divide_a_person(tmp_path, names):
    create_files(tmp_path, *(f"Ada L King/{name}" for name in names))
    assert {name: len(paths) for name, paths in read_dataset(tmp_path).items()} == {"Ada L King": len(names)}


def test_directory_pattern_ignores_sides_in_names(tmp_path):
    create_files(tmp_path, "ada/left.png", "ada/right.png")
    assert list(read_dataset(tmp_path)) == ["ada-L", "ada-R"]
    assert list(read_dataset(tmp_path, "{person}/*")) == ["ada"]


def test_every_omission_is_logged(tmp_path, caplog):
    create_files(tmp_path, *(f"ada/{name}.png" for name in ["1_L", "2_L", "3_R", "4_R", "5", "old/6"]))
    create_files(tmp_path, "bob/1.HEIC", "cy/notes.txt", "di/1.png", "di/2.mov", "old/x/1.png", "old/x/2.png")
    assert list(read_dataset(tmp_path)) == ["ada-L", "ada-R", "di"]
    assert [message.replace(f"{tmp_path}/", "").split(";")[0] for message in caplog.messages] == [
        "skipped bob/1.HEIC: a HEIC image, which Earis does not decode",
        "skipped di/2.mov: a video, which Earis does not decode",
        "skipped ada/5.png: its name gives no side, unlike the others in its directory",
        "skipped ada/old/6.png: not at PERSON/IMAGE or PERSON/SIDE/IMAGE",
        "skipped old: 2 images not at PERSON/IMAGE or PERSON/SIDE/IMAGE",
        "skipped bob: no image that Earis decodes",
        "skipped cy: no image that Earis decodes",
    ]


def test_person_without_a_decodable_image_is_named_under_a_pattern(tmp_path):
    create_files(tmp_path, "ada_1.png", "bob_1.heic")
    assert scan_dataset(tmp_path, "{person}_*").people_without_images == ["bob"]


def test_dataset_of_unsupported_images_names_their_format(tmp_path):
    create_files(tmp_path, "ada/1.heic")
    with pytest.raises(DatasetError, match=r"holds no images; .*1.heic is a HEIC image"):
        read_dataset(tmp_path)


def test_content_identifies_an_image_without_a_known_suffix(tmp_path):
    content = save_eye(tmp_path / "ada/1.png", ADA, 0).read_bytes()
    names = ["1.png", "2", "3.jpg_large", os.fsdecode(b"caf\xe9")]
    for name in [*names, "1.png.bak"]:
        (tmp_path / "ada" / name).write_bytes(content)
    assert read_file_names(tmp_path) == {"ada": names}
    assert list(scan_dataset(tmp_path).unsupported_files) == [tmp_path / "ada/1.png.bak"]
