import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from device.recognition.components import build_matcher, stack_templates
from device.recognition.ear.geometry import SAMPLE_MASK
from device.recognition.gallery import Gallery
from device.recognition.graph import Graph
from device.recognition.pattern_guard.guarded_gallery import create_gallery
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from trainer.synthetic.ears import View, render_ear

ENROLLED, IMPOSTORS = range(100, 106), range(106, 126)  # identities outside the model's training set
REFERENCE_SHOTS, PROBE_SHOT = (0, 1, 2), 3
ALL_SHOTS = (*REFERENCE_SHOTS, PROBE_SHOT)


def render_sample(recogniser, identity, shot=0, **options):
    return recogniser.preprocessor.preprocess_frame(render_ear(identity, shot, shape=(240, 320), **options))


def render_samples(recogniser, identities, shots):
    return {
        (identity, shot): render_sample(recogniser, identity, shot)
        for identity in identities
        for shot in shots
    }


@pytest.fixture(scope="module")
def samples(recogniser):
    return render_samples(recogniser, ENROLLED, ALL_SHOTS) | render_samples(
        recogniser, IMPOSTORS, [PROBE_SHOT]
    )


def build_gallery(recogniser, samples, identities):
    gallery = Gallery(recogniser)
    for identity in identities:
        templates = [recogniser.encode_sample(samples[identity, shot]) for shot in REFERENCE_SHOTS]
        gallery.add_templates(str(identity), templates)
    return gallery


def identify_probes(recogniser, samples, enrolled_identities):
    """Return {probe's identity: matched identity} for each probe in `samples` that matches."""
    gallery = build_gallery(recogniser, samples, enrolled_identities)
    probes = {identity: sample for (identity, shot), sample in samples.items() if shot == PROBE_SHOT}
    matches = {identity: gallery.identify_sample(probe) for identity, probe in probes.items()}
    return {identity: int(match.candidate) for identity, match in matches.items() if match.is_match}


def test_identification_matches_enrolled_people_and_no_impostor(recogniser, samples):
    assert identify_probes(recogniser, samples, ENROLLED) == {identity: identity for identity in ENROLLED}


def test_svm_scores_do_not_depend_on_the_batch(recogniser, samples, monkeypatch):
    matcher = recogniser.matcher
    probe = matcher.extract_features(samples[ENROLLED[0], PROBE_SHOT])
    templates = stack_templates([recogniser.encode_sample(samples[each, 0]) for each in ENROLLED])
    expected = [matcher.compute_svm_scores(probe, template[None], [""])[0] for template in templates]
    monkeypatch.setattr("device.recognition.ear.matcher._SVM_CHUNK_SIZE", 4)
    # The rounding of a flow can flip a bit of the warped texture.
    assert matcher.compute_svm_scores(probe, templates, [""] * 6) == pytest.approx(expected, abs=0.05)
    assert expected[0] > max(expected[1:]) + 1


def test_single_person_galleries_have_no_false_match_and_at_most_one_miss(recogniser, samples):
    results = {identity: identify_probes(recogniser, samples, [identity]) for identity in ENROLLED}
    assert all(matches in ({}, {identity: identity}) for identity, matches in results.items())
    assert sum(map(len, results.values())) >= len(ENROLLED) - 1


@pytest.mark.parametrize("enrolled_identities", [ENROLLED[:1], ENROLLED[:5]], ids=["no cohort", "cohort"])
@pytest.mark.parametrize("fault", ["smudge", "mesh"])
def test_camera_pattern_matches_impostors_only_without_the_guard(recogniser, enrolled_identities, fault):
    rows, columns = np.indices((240, 320))
    smudge = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((240, 320)), (0, 0), 1.2)
    gain = (
        1 + 0.07 * smudge / smudge.std()
        if fault == "smudge"
        else 1 - 0.15 * ((rows % 7 < 2) | (columns % 7 < 2))
    )

    def capture_sample(identity):
        frame = render_ear(identity, view=View(), shape=(240, 320))
        return recogniser.preprocessor.preprocess_frame(cv2.convertScaleAbs(frame * gain))

    references = {str(identity): [capture_sample(identity)] for identity in enrolled_identities}
    unguarded, guarded = Gallery(recogniser), create_gallery(recogniser, references.get)
    for gallery in (unguarded, guarded):
        for name, [sample] in references.items():
            gallery.add_templates(name, [recogniser.encode_sample(sample)])
    impostors = list(map(capture_sample, IMPOSTORS[:5]))
    assert fault == "mesh" or any(unguarded.identify_sample(sample).is_match for sample in impostors)
    assert not any(guarded.identify_sample(sample).is_match for sample in impostors)


@pytest.mark.parametrize("outline_names", [(), ("ear",)], ids=["format 1", "formats 2 to 4"])
def test_references_of_an_earlier_release_still_match(recogniser, samples, outline_names):
    references = [
        Sample(sample.pixels, SAMPLE_MASK, {name: sample.outlines[name] for name in outline_names})
        for sample in (samples[ENROLLED[0], shot] for shot in REFERENCE_SHOTS)
    ]
    gallery = create_gallery(recogniser, lambda _: references)
    gallery.add_templates("Ada", list(map(recogniser.encode_sample, references)))
    assert gallery.identify_sample(samples[ENROLLED[0], PROBE_SHOT]).is_match
    assert not gallery.identify_sample(samples[IMPOSTORS[0], PROBE_SHOT]).is_match


def test_generated_people_do_not_match_one_another(recogniser, samples):
    gallery = Gallery(recogniser)
    for identity in IMPOSTORS:
        match = gallery.identify_sample(samples[identity, PROBE_SHOT])
        assert not (match and match.is_match)
        gallery.add_templates(str(identity), [recogniser.encode_sample(samples[identity, PROBE_SHOT])])


def test_either_kind_of_evidence_suffices_and_neither_lowers_the_score(ear_model):
    svm = Graph(ear_model.matcher.graphs["svm"])
    features = [[0, 0, 0, 0], [0.5, 0.5, 0.5, 0], [0, 0, 0, 5], [-1, -1, -1, 5], [0.5, 0.5, 0.5, 5]]
    neither, structure, texture, contradicted, both = svm(np.array(features, np.float32))[0]
    assert neither == 0
    assert ear_model.calibration.svm_curve(np.array([structure, texture])).min() > 6
    assert contradicted == texture < both


def test_impostor_ear_on_enrolled_background_does_not_match(recogniser, samples):
    gallery = build_gallery(recogniser, samples, ENROLLED)
    for identity in ENROLLED:
        pixels = np.where(SAMPLE_MASK, samples[IMPOSTORS[0], PROBE_SHOT].pixels, samples[identity, 0].pixels)
        assert not gallery.identify_sample(Sample(pixels, SAMPLE_MASK)).is_match


def test_flicker_leaves_the_microtexture_nearly_unchanged(recogniser, samples):
    sample = samples[ENROLLED[0], 0]
    gain = 1 + 0.1 * np.sin(0.7 * np.arange(len(sample.pixels)))[:, None]
    banded = Sample(cv2.convertScaleAbs(sample.pixels * gain), sample.mask)
    textures = [recogniser.matcher.extract_features(each).texture.ravel() for each in (sample, banded)]
    assert np.corrcoef(textures)[0, 1] > 0.85


def test_blank_sample_does_not_match(recogniser, samples):
    blank_sample = Sample(np.zeros(SAMPLE_MASK.shape, np.uint8), SAMPLE_MASK)
    assert not build_gallery(recogniser, samples, ENROLLED).identify_sample(blank_sample).is_match


@pytest.mark.parametrize("bits", range(1, 9))
def test_template_of_any_bit_depth_fits_in_8_kb_and_ranks_mate_first(ear_model, samples, bits):
    matcher = build_matcher(replace(ear_model.matcher, settings=ear_model.matcher.settings | {"bits": bits}))
    templates = stack_templates(
        [matcher.encode_template(matcher.extract_features(samples[identity, 0])) for identity in ENROLLED]
    )
    probe = matcher.extract_features(samples[ENROLLED[2], 1])
    assert templates.shape[1] == matcher.template_bytes <= 8000
    assert matcher.compute_similarity(probe, templates).argmax() == 2
    assert matcher.compute_svm_scores(probe, templates, [""] * len(templates)).argmax() == 2


def test_cohort_that_resembles_the_probe_lowers_its_similarity(recogniser, samples):
    matcher = recogniser.matcher
    probe = matcher.extract_features(samples[ENROLLED[0], PROBE_SHOT])
    templates = stack_templates([recogniser.encode_sample(samples[ENROLLED[0], 0])] * 5)
    normalised = matcher.apply_cohort_normalisation(probe, templates, list("abcde"))
    assert matcher.compute_similarity(normalised, templates)[0] < 0.3 < normalised.cohort_shift


def create_recogniser(ear_model, **settings):
    matcher = replace(ear_model.matcher, settings=ear_model.matcher.settings | settings)
    return Recogniser(replace(ear_model, matcher=matcher))


@pytest.mark.parametrize("min_shift", [0.0, 0.45], ids=["site", "starter"])
@pytest.mark.parametrize("claimed_name", [None, "100"])
def test_structure_alone_is_accepted_only_with_a_cohort(ear_model, samples, min_shift, claimed_name):
    recogniser = create_recogniser(ear_model, min_shift=min_shift)
    probe = samples[ENROLLED[0], REFERENCE_SHOTS[0]]
    stages = [
        build_gallery(recogniser, samples, identities).identify_sample(probe, claimed_name=claimed_name).stage
        for identities in (ENROLLED, ENROLLED[:1])
    ]
    assert stages == ["distance", "svm"]


def test_novel_ears_need_the_microtexture_and_still_reach_it(ear_model, samples):
    typical_novelty = ear_model.matcher.settings["typical_novelty"] / 12
    recogniser = create_recogniser(ear_model, min_shift=0.0, typical_novelty=typical_novelty)
    gallery = build_gallery(recogniser, samples, ENROLLED)
    probe = samples[ENROLLED[0], REFERENCE_SHOTS[0]]
    assert gallery.identify_sample(samples[ENROLLED[0], PROBE_SHOT]).is_match
    assert not gallery.identify_sample(Sample(probe.pixels, np.zeros_like(probe.mask))).is_match
