"""Bands that show against one reference also lower the score against the person's others."""

from dataclasses import replace

import pytest

from device.recognition.pattern_guard import guarded_gallery
from tests.support import ADA, BOB, get_eye_image, get_starter_recogniser


@pytest.mark.parametrize(
    ("periodic_pattern", "other_correlation", "is_match"),
    [(30, 0.4, False), (30, 0.04, True), (2, 0.4, True)],
)
def test_margin_applies_only_to_bands_that_another_reference_shares(
    monkeypatch, periodic_pattern, other_correlation, is_match
):
    """Only the first reference matches, and it is clean. The margin is raised to outweigh any score."""
    recogniser = get_starter_recogniser()
    probe, *references = (
        recogniser.preprocessor.preprocess_frame(get_eye_image(identity, shot))
        for identity, shot in [(ADA, 0), (ADA, 1), (BOB, 2)]
    )
    monkeypatch.setattr(guarded_gallery, "RIDGE_MARGIN_PER_CORRELATION", 1000)
    monkeypatch.setattr(guarded_gallery, "RIDGE_MARGIN_LIMIT", 1000)
    monkeypatch.setattr(
        guarded_gallery,
        "measure_camera_correlation",
        lambda _geometry, _probe, reference: (
            other_correlation * (reference.outlines == references[1].outlines)
        ),
    )
    gallery = guarded_gallery.create_gallery(recogniser, lambda _: references)
    gallery.add_templates("Ada", list(map(recogniser.encode_sample, references)))
    probe = replace(probe, measures=probe.measures | {"periodic_pattern": periodic_pattern})
    assert gallery.identify_sample(probe).is_match == is_match
