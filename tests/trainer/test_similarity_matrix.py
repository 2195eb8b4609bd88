"""The batched paths give what the device computes for one pair at a time."""

from dataclasses import replace

import numpy as np
import pytest

from device.recognition.components import stack_templates
from device.recognition.iris.matcher import compute_pair_features
from tests.support import ADA, BOB, CY, get_iris_samples, get_starter_recogniser
from trainer import similarity_matrix


@pytest.fixture(scope="module")
def probes():
    """Upright, slightly rolled and strongly rolled irises, and a fully occluded one."""
    samples = [
        replace(sample, pixels=np.roll(sample.pixels, shift, 1), mask=np.roll(sample.mask, shift, 1))
        for identity in (ADA, BOB, CY)
        for sample in get_iris_samples(identity)[:3]
        for shift in (0, 7, -25, 36)
    ]
    samples.append(replace(samples[0], mask=np.zeros_like(samples[0].mask)))
    return list(map(get_starter_recogniser().matcher.extract_features, samples))


@pytest.fixture(scope="module")
def templates(probes):
    return stack_templates(list(map(get_starter_recogniser().matcher.encode_template, probes)))


def test_matrix_equals_the_matchers_similarity(probes, templates, monkeypatch):
    matcher = get_starter_recogniser().matcher
    expected = [matcher.compute_similarity(probe, templates) for probe in probes]
    monkeypatch.setattr(matcher, "compute_similarity", None)  # so the matrix cannot fall back on it
    monkeypatch.setattr(similarity_matrix, "_TEMPLATE_CHUNK_SIZE", 16)
    matrix = similarity_matrix.compute_similarity_matrix(matcher, probes, templates)
    np.testing.assert_array_equal(matrix, expected)
    assert np.isneginf(matrix[-1]).all()


def test_pair_features_do_not_depend_on_the_batch(probes, templates):
    one_by_one = np.vstack([compute_pair_features(probes[0], template[None]) for template in templates])
    assert compute_pair_features(probes[0], templates) == pytest.approx(one_by_one, rel=1e-4, abs=1e-4)
    assert np.isfinite(one_by_one).all()
    assert one_by_one[0].sum() > 100  # beyond float32, unless the forward probabilities are rescaled
