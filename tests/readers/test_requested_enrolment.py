"""An enrolment that an operator starts, and the progress that it reports."""

from dataclasses import replace

import pytest

from device.domain.events import EnrolmentRequest
from device.domain.modality import Modality, Side
from device.operations.enrolment import EnrolmentOptions, add_biometrics, enrol_samples
from device.operations.gallery_cache import GalleryCache, read_samples
from device.operations.people import add_person
from tests.support import ADA, ADA_RIGHT, CY, get_eye_image, get_iris_samples
from trainer.synthetic.scenes import create_live_ear_scene, create_live_eye_scene, create_photograph_scene


def request_enrolment(door, person, **options):
    door.control_loop.post_event(EnrolmentRequest(person, "operator", **options))
    door.run_for(0.2)


def test_progress_rises_through_each_stage_and_the_log_names_the_operator(roster, start_door):
    door, person, captures = start_door(recognition={"policy": "either"}), add_person(roster, "Cy"), []

    def record_progress(scene):
        def render_frame(outputs, time):
            captures.extend(door.control_loop.get_state().enrolment.captures)
            return scene(outputs, time)

        return render_frame

    request_enrolment(door, person)
    door.present_scene(record_progress(create_live_eye_scene(CY)))
    door.present_scene(record_progress(create_live_ear_scene(CY, turn_degrees=20)))
    stages = list(dict.fromkeys(f"{each.modality} {each.stage}" for each in captures))
    assert stages[:5] == ["iris collecting", "iris pad", "iris accepted", "ear turning", "ear pad"]
    percentages = [each.percent for each in captures if each.modality is Modality.IRIS]
    assert sorted(set(percentages)) == list(dict.fromkeys(percentages)) == list(range(10, 101, 10))
    assert door.control_loop.get_state().enrolment.is_stored
    assert [each.actor for each in roster.log.search_entries(event="enrolled")] == ["operator"] * 2


def test_photograph_is_rejected_with_its_reason(roster, start_door):
    door = start_door()
    request_enrolment(door, add_person(roster, "Cy"))
    door.present_scene(create_photograph_scene(get_eye_image(CY, 0), seed=0))
    door.run_for(30)
    status = door.control_loop.get_state().enrolment
    assert "the pupil did not answer the light" in status.rejections
    assert (status.captures, status.is_stored, status.abort_reason[:9]) == ((), False, "timed out")
    assert roster.get_person("Cy").modalities == ()


def test_second_request_does_not_redirect_an_enrolment(roster, start_door):
    door, first = start_door(), add_person(roster, "Cy")
    request_enrolment(door, first)
    request_enrolment(door, add_person(roster, "Di"))
    assert door.control_loop.get_state().enrolling_person_id == first.id


@pytest.mark.parametrize(("on_existing", "sample_count"), [("match", 3), ("other-side", 8), ("replace", 5)])
def test_another_eye_is_stored_only_as_the_operator_chose(
    enrolled_roster, start_door, on_existing, sample_count
):
    door, ada = start_door(), enrolled_roster.get_person("Ada")
    request_enrolment(door, ada, on_existing=on_existing)
    door.present_scene(create_live_eye_scene(CY))
    assert len(read_samples(enrolled_roster, Modality.IRIS, ada.id)) == sample_count


def test_replacing_one_side_discards_the_other_too(roster):
    def label_samples(identity, side):
        return [replace(sample, side=side) for sample in get_iris_samples(identity)]

    galleries, both_sides = (
        GalleryCache(roster),
        label_samples(ADA, Side.LEFT) + label_samples(ADA_RIGHT, Side.RIGHT),
    )
    ada = enrol_samples(galleries, "Ada", {Modality.IRIS: both_sides}, EnrolmentOptions()).person
    options = EnrolmentOptions(on_existing="replace", keeps_other_side=False)
    add_biometrics(galleries, ada.id, {Modality.IRIS: label_samples(CY, Side.RIGHT)}, options)
    assert [each.side for each in read_samples(roster, Modality.IRIS, ada.id)] == [Side.RIGHT] * 3
