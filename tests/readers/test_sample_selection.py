"""Choosing an enrolment's references among its candidates."""

import numpy as np

from device.readers.camera.collection import select_varied_samples
from device.recognition.sample import Outline, Sample


def create_sample(x=0, pupil_radius=30, sharpness=100):
    outlines = {"iris": Outline(x, 0, 90, 90), "pupil": Outline(x, 0, pupil_radius, pupil_radius)}
    return Sample(np.zeros((1, 1), np.uint8), np.ones((1, 1), bool), outlines, {"sharpness": sharpness})


def test_sharpest_sample_is_followed_by_the_most_distant_ones():
    samples = [create_sample(x, sharpness=110 if x == 1 else 100) for x in (0, 1, 2, 10, 19, 20)]
    assert [sample.outlines["iris"].x for sample in select_varied_samples(samples, 3)] == [1, 20, 10]


def test_constricted_pupil_counts_as_variation():
    samples = [create_sample(0), create_sample(1), create_sample(2), create_sample(0, pupil_radius=24)]
    assert select_varied_samples(samples, 2) == [samples[0], samples[3]]


def test_blurred_sample_is_chosen_last_however_distant():
    blurred, *sharp = create_sample(50, sharpness=60), *map(create_sample, range(3))
    assert set(select_varied_samples([blurred, *sharp], 3)) == set(sharp)
    assert select_varied_samples([blurred, *sharp], 4)[-1] is blurred


def test_identical_samples_are_each_chosen_at_most_once():
    samples = [create_sample() for _ in range(3)]
    assert select_varied_samples(samples, 5) == samples
