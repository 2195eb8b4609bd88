"""The simulated door with both eyes in view."""

from collections import Counter

import cv2
import pytest

from device.domain.modality import Modality, Side
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache, read_samples
from device.recognition.sample_verifier import SampleVerifier
from tests.door_support import present_until_decided
from tests.faces import compose_face
from tests.support import (
    ADA,
    ADA_RIGHT,
    enrol_identity,
    get_eye_image,
    get_iris_samples,
    get_starter_recogniser,
)
from trainer.synthetic.pupils import get_fixed_size
from trainer.synthetic.scenes import create_live_eye_scene


def create_face_scene(right_pupil=None):
    right_scene, left_scene = (
        create_live_eye_scene(ADA_RIGHT, 50, right_pupil),
        create_live_eye_scene(ADA, 50),
    )
    return lambda outputs, time: compose_face(right_scene(outputs, time), left_scene(outputs, time))


@pytest.mark.parametrize(
    ("identity", "expected"), [(ADA, "granted Ada iris"), (ADA_RIGHT, "denied Ada pad_no_pupil_response")]
)
def test_light_challenge_measures_the_eye_that_matched(start_door, roster, identity, expected):
    enrol_identity(roster, "Ada", identity)
    assert present_until_decided(start_door(), create_face_scene(get_fixed_size)) == expected


def test_light_challenge_does_not_continue_on_the_other_eye(start_door, roster):
    """A photograph of unequal pupils must not pass when one eye, and then the other, is unusable."""
    enrol_identity(roster, "Ada", ADA)
    other_side = {Modality.IRIS: get_iris_samples(ADA_RIGHT)}
    enrol_samples(GalleryCache(roster), "Ada", other_side, EnrolmentOptions(on_existing="other-side"))

    def render_frame(outputs, _time):
        eyes = [get_eye_image(ADA_RIGHT, 50, pupil_ratio=0.44), get_eye_image(ADA, 50, pupil_ratio=0.36)]
        blurred_index = 0 if "light" in outputs else 1
        eyes[blurred_index] = cv2.GaussianBlur(eyes[blurred_index], (0, 0), 6)
        return compose_face(*eyes)

    assert present_until_decided(start_door(), render_frame) == "denied Ada pad_eye_lost"


def test_button_enrols_both_eyes_with_their_sides(start_door, roster):
    door = start_door()
    door.frame_rate = 10
    door.press_button("button", 2.5)
    door.present_scene(create_face_scene())
    samples = read_samples(roster, Modality.IRIS, roster.get_person("Person 1").id)
    assert Counter(sample.side for sample in samples) == {Side.RIGHT: 5, Side.LEFT: 5}
    for side, identity in [(Side.RIGHT, ADA_RIGHT), (Side.LEFT, ADA)]:
        verifier = SampleVerifier(get_starter_recogniser(), get_iris_samples(identity), threshold=4)
        assert all(verifier.verify_sample(sample) == (sample.side == side) for sample in samples)
