"""The generated training examples, and their agreement with the networks that were trained on them."""

import numpy as np
import pytest

from device.recognition.iris.network_layout import SEGMENTER_PATH
from device.recognition.networks import run_network
from trainer.segmentation.data import render_crop, render_scene
from trainer.synthetic.painting import Sampler
from trainer.synthetic.periocular.examples import IMAGE_SIZE, MAP_SIZE, render_eyeless_example

FIRST_UNSEEN_SEED = 10**9  # training uses the seeds from 0


@pytest.fixture(scope="module")
def eye_examples():
    examples = [render_crop(FIRST_UNSEEN_SEED + index) for index in range(60)]
    return [example for example in examples if example.iris[2]]


@pytest.mark.parametrize("render_example", [render_crop, render_scene])
def test_example_depends_only_on_its_seed(render_example):
    def render_bytes(seed):
        image, maps, iris = render_example(seed)
        return image.tobytes(), maps.tobytes(), iris

    examples = [render_bytes(seed) for seed in range(10)]
    assert [render_bytes(seed) for seed in reversed(range(10))] == examples[::-1]
    assert len(set(examples)) == len(examples)


def test_eyeless_example_has_empty_labels():
    example = render_eyeless_example(Sampler(0))
    assert (example.maps.any(), example.iris) == (False, (0, 0, 0))


def test_iris_map_agrees_with_the_labelled_circle(eye_examples):
    rows, columns = (np.indices((MAP_SIZE, MAP_SIZE)) + 0.5) * IMAGE_SIZE / MAP_SIZE
    errors = []
    for example in eye_examples:
        coverage = example.maps[..., 1] / 255
        radius = np.sqrt(coverage.sum() / np.pi) * IMAGE_SIZE / MAP_SIZE
        circle = np.average(columns, weights=coverage), np.average(rows, weights=coverage), radius
        errors.append(np.abs(np.subtract(circle, example.iris)))
    assert (np.median(errors, axis=0) < [0.25, 0.25, 1.5]).all()


@pytest.mark.parametrize(
    ("channel", "min_overlap"), [(0, 0.8), (1, 0.85), (2, 0.8)], ids=["pupil", "iris", "opening"]
)
def test_shipped_segmenter_agrees_with_the_labels(eye_examples, channel, min_overlap):
    overlaps = []
    for example in eye_examples:
        predicted = run_network(SEGMENTER_PATH, example.image)[channel] > 0
        labelled = example.maps[..., channel] > 127
        overlaps.append((predicted & labelled).sum() / max((predicted | labelled).sum(), 1))
    assert len(overlaps) > 40
    assert np.median(overlaps) > min_overlap
