"""The layouts in which the public datasets are distributed, rebuilt from generated images."""

import re
import shlex

import cv2
import pytest

from device.domain.errors import DatasetError
from device.recognition.dataset import get_person_name, read_dataset, scan_dataset
from device.recognition.model import STARTER_PATHS
from tests.support import get_eye_image, save_eye
from tests.trainer.support import run_trainer

PERSON_COUNT = 8
# The path of a person's image, where `half` is 1 or 2 and `number` runs through both halves.
TWO_SIDED_LAYOUTS = {
    "iitd-iris": "{person:03}/{number:02}_{letter}.bmp",
    "mmu1": "{person}/{word}/name{lower}{shot}.bmp",
    "mmu2": "{person}/{person:02}{half:02}{shot:02}.bmp",
    "casia-interval": "{person:03}/{letter}/S1{person:03}{letter}{shot:02}.jpg",
    "casia-flattened": "S1{person:03}{letter}{shot:02}.jpg",
}
ONE_SIDED_LAYOUTS = {
    "casia-v1": "{person:03}/{half}/{person:03}_{half}_{shot}.bmp",
    "ubiris1": "Sessao_{half}/{person}/Img_{person}_{half}_{shot}.jpg",
    "ubiris2": "C{person}_S{half}_I{shot}.tiff",
    "iitd-ear": "{person:03}_{number}.bmp",
    "ami": "{person:03}_{view}_ear.jpg",
    "awe": "{person:03}/{number:02}.png",
    "named": "Ada_{surname}_{number}.png",
}
LAYOUTS = TWO_SIDED_LAYOUTS | ONE_SIDED_LAYOUTS
VIEWS = ["down", "front", "left", "right", "up", "zoom"]
NAMES = ["Byron", "King", "Lovelace", "Milbanke", "Noel", "Ockham", "Wentworth", "York"]


def list_images(layout, person_count=PERSON_COUNT):
    """Yield (relative path, person, half, shot) for each image of `layout`."""
    for person in range(1, person_count + 1):
        for half, word in enumerate(["left", "right"], start=1):
            for shot in (1, 2, 3):
                number = 3 * (half - 1) + shot
                sides = {"word": word, "letter": word[0].upper(), "lower": word[0]}
                texts = {"view": VIEWS[number - 1], "surname": NAMES[person - 1]}
                path = layout.format(person=person, half=half, shot=shot, number=number, **sides, **texts)
                yield path, person, half, shot


def write_eyes(root, layout, person_count):
    for path, person, half, shot in list_images(layout, person_count):
        save_eye(root / path, 2 * person + half, shot)
    return root


def extract_first_pattern(message):
    return shlex.split(re.search(r"--pattern ('[^']*')", message)[1])[0]


@pytest.mark.parametrize("variant", ["plain", "stray directory", "parent directory"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_gives_its_identities_in_at_most_one_step(tmp_path, name, variant):
    content = cv2.imencode(".png", get_eye_image(1, 0)[::8, ::8])[1].tobytes()
    directory = tmp_path / "download" if variant == "parent directory" else tmp_path
    expected_identities, expected_people = {}, {}
    for path, person, half, _ in list_images(LAYOUTS[name]):
        expected_identities.setdefault((person, name in TWO_SIDED_LAYOUTS and half), set()).add(
            directory / path
        )
        expected_people[directory / path] = person
    strays = [tmp_path / "extra/old/figure.png"] if variant == "stray directory" else []
    for path in [*expected_people, *strays]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    pattern, message = None, None
    try:
        read_dataset(tmp_path)
    except DatasetError as error:
        pattern, message = extract_first_pattern(str(error)), str(error)
    scan = scan_dataset(tmp_path, pattern)

    dataset = scan.group_identities()
    assert sorted(map(sorted, dataset.values())) == sorted(map(sorted, expected_identities.values()))
    assert len(set(map(get_person_name, dataset))) == PERSON_COUNT
    assert list(scan.unlabelled_entries) == [tmp_path / "extra"] * len(strays)
    assert not message or f"gives {len(dataset)} identities ({', '.join(list(dataset)[:4])}, ...)" in message


def test_every_command_stops_at_numbered_sides_with_the_pattern(tmp_path):
    root = write_eyes(tmp_path / "mmu2", LAYOUTS["mmu2"], 2)
    for command in (
        ["evaluate", root, "--modality", "iris"],
        ["export", root, "--modality", "iris"],
        ["score", STARTER_PATHS["iris"], root],
    ):
        with pytest.raises(DatasetError, match=r"gives 4 identities \(1-L, 1-R, 2-L, 2-R\)"):
            run_trainer(*command, "--out", tmp_path / "output")


def test_evaluate_finds_two_eyes_by_their_scores_and_suggests_the_pattern(tmp_path, caplog):
    root = write_eyes(tmp_path / "eyes", "{person}/name{lower}{shot}.bmp", 5)
    command = ["evaluate", root, "--model", STARTER_PATHS["iris"], "--jobs", 1, "--out", tmp_path / "report"]

    assert "No suspected label faults" not in run_trainer(*command)
    assert "share a label in 5 of 5 identities" in caplog.text

    output = run_trainer(*command, "--pattern", extract_first_pattern(caplog.text))
    assert "10 identities" in output
    assert "No suspected label faults" in output


def test_export_finds_two_eyes_by_their_scores(tmp_path, caplog):
    root = write_eyes(tmp_path / "eyes", "{person}/{person}_{half}_{shot}.bmp", 8)
    run_trainer("export", root, "--modality", "iris", "--out", tmp_path / "iris.model")
    assert "share a label in 8 of 8 identities" in caplog.text
    assert len(read_dataset(root, extract_first_pattern(caplog.text))) == 16
