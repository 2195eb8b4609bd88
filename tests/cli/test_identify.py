import json
import re

import cv2
import numpy as np
import pytest

from device.api import Earis
from tests.camera_faults import add_smudge, enrol_members, list_aligned_impostor_frames
from tests.support import ADA, BOB, CY, IMPOSTOR, build_fake_ear_model, get_eye_image

BOUNDARY_MEASURES = {"iris_radius", "pupil_dilation", "iris_pupil_concentricity", "sharpness"}
BOUNDARY_MEASURES |= {"iris_pupil_contrast", "iris_sclera_contrast"}


def test_json_output_has_one_line_per_image_with_the_same_fields(enrolled_device, tmp_path):
    cv2.imwrite(str(tmp_path / "wall.png"), np.full((280, 320), 128, np.uint8))
    images = [*enrolled_device.write_images(BOB, [3]), *enrolled_device.write_images(IMPOSTOR, [3])]
    images = [*map(str, images), f"{tmp_path}//./wall.png", "missing \udcff.png"]

    result = enrolled_device.run_command("identify", "--json", *images)

    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(a["image"], a["decision"], a["person"]) for a in answers] == list(
        zip(images, ["granted", "denied", "retake", "error"], ["Bob", None, None, None], strict=True)
    )
    for answer in answers:
        assert list(answer) == [
            "image",
            "decision",
            "person",
            "candidate",
            "score",
            "stage",
            "reason",
            "reason_code",
            "quality",
            "boundaries",
            "ms",
        ]
        assert answer["reason"]
    assert [answer["reason_code"] for answer in answers] == [None, "no_match", None, None]
    assert answers[1]["candidate"] in {"Ada", "Bob"}
    assert answers[0]["score"] > answers[1]["score"]
    assert "no liveness check" in result.stderr
    assert result.exit_code == 1


def identify_frame(device, frame):
    cv2.imwrite(str(device.directory / "frame.png"), frame)
    return json.loads(device.run_command("identify", "--json", device.directory / "frame.png").stdout)


@pytest.mark.parametrize(("identity", "decision"), [(ADA, "granted"), (IMPOSTOR, "denied")])
def test_json_output_has_iso_quality_measures_and_boundaries(enrolled_device, identity, decision):
    frame = np.pad(get_eye_image(identity, 3, pupil_ratio=0.4), ((100, 0), (300, 0)), "edge")

    answer = identify_frame(enrolled_device, frame)

    quality, iris, pupil = answer["quality"], answer["boundaries"]["iris"], answer["boundaries"]["pupil"]
    assert answer["decision"] == decision
    assert quality.keys() == BOUNDARY_MEASURES | {"usable_iris_area", "periodic_pattern"}
    assert quality["pupil_dilation"] == pytest.approx(40, abs=3)
    assert quality["iris_pupil_concentricity"] > 90
    assert 50 < quality["usable_iris_area"] <= 100
    assert list(iris) == list(pupil) == ["x", "y", "half_width", "half_height", "degrees"]
    assert (iris["x"], iris["y"], iris["half_width"]) == pytest.approx((460, 240, 92), abs=13)
    assert quality["iris_radius"] == pytest.approx((iris["half_width"] + iris["half_height"]) / 2, abs=0.1)
    assert pupil["half_width"] == pytest.approx(0.4 * iris["half_width"], rel=0.1)


def test_retake_reports_the_measure_that_failed(enrolled_device):
    answer = identify_frame(enrolled_device, cv2.GaussianBlur(get_eye_image(ADA, 3), (0, 0), 6))

    value, limit = map(
        float, re.match(r"out of focus: sharpness (\S+), needs (\d+)", answer["reason"]).groups()
    )
    assert answer["decision"] == "retake"
    assert answer["quality"].keys() >= BOUNDARY_MEASURES
    assert answer["quality"]["sharpness"] == pytest.approx(value, abs=0.11)
    assert value < limit
    assert answer["boundaries"].keys() == {"pupil", "iris"}


def test_frame_without_an_eye_has_no_quality_or_boundaries(enrolled_device):
    answer = identify_frame(enrolled_device, np.full((280, 320), 128, np.uint8))
    assert (answer["decision"], answer["quality"], answer["boundaries"]) == ("retake", None, None)


def test_denial_under_a_smudge_names_the_cover_glass(device):
    with Earis(device.state_directory) as earis:
        enrol_members(earis, add_smudge, 1)
    answer = identify_frame(device, list_aligned_impostor_frames(add_smudge, 1)[0])
    assert (answer["decision"], answer["person"], answer["reason_code"]) == ("denied", None, "camera_pattern")
    assert "clean the cover glass" in answer["reason"]


def test_text_output_names_the_granted_person(enrolled_device):
    [image] = enrolled_device.write_images(ADA, [3])
    assert enrolled_device("identify", image).startswith(f"{image}: granted, Ada (score ")


def test_missing_roster_denies_and_is_not_created(device):
    assert device.identify_eye(ADA)["decision"] == "denied"
    assert "nobody" in device("list")
    assert not device.state_directory.exists()


def test_modality_is_required_only_when_both_are_enrolled(enrolled_device):
    enrolled_device.install_model(build_fake_ear_model())
    assert enrolled_device.get_granted_name(ADA) == "Ada"
    enrolled_device("enrol", "--modality=ear", "Ada", *enrolled_device.write_images(CY))
    assert "--modality" in enrolled_device.expect_failure("identify", *enrolled_device.write_images(ADA, [3]))
    assert [enrolled_device.identify_eye(CY, f"--modality={each}")["person"] for each in ("ear", "iris")] == [
        "Ada",
        None,
    ]


def test_target_fpir_comes_from_the_option_then_the_config(enrolled_device, tmp_path):
    config = tmp_path / "door.toml"
    config.write_text("[pins]\nrelay = 17\n[recognition]\nstranger_rate = 6e-9\n")
    assert enrolled_device.identify_eye(IMPOSTOR, "--config", config)["reason"].endswith(
        "score of 9.0"
    )  # six templates
    assert enrolled_device.identify_eye(IMPOSTOR, "--config", config, "--stranger-rate=6e-7")[
        "reason"
    ].endswith("7.0")
