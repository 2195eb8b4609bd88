"""The generated examples that each network is trained on."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from device.recognition.iris.network_layout import CROP_IRIS_RADIUS, DETECTOR_RADIUS_RANGE
from trainer.synthetic.auricle.examples import EarExamples, render_examples
from trainer.synthetic.painting import Sampler
from trainer.synthetic.periocular.examples import (
    IMAGE_SIZE,
    Example,
    render_eye_example,
    render_eyeless_example,
)

type Renderer = Callable[[int], Example | EarExamples]

_CENTRE = IMAGE_SIZE / 2 * (1 + 1j)
_CHUNK_SIZE = 250


def render_scene(seed: int) -> Example:
    """For the iris detector: an eye of any size at any position, or clutter."""
    rng = Sampler(0, seed)
    if rng.draw_flag(0.25):
        return render_eyeless_example(rng)
    radius = rng.draw_log_uniform(*DETECTOR_RADIUS_RANGE)
    max_offset = IMAGE_SIZE / 2 - 0.6 * radius - 2
    return render_eye_example(rng, _CENTRE + complex(*rng.uniform(-max_offset, max_offset, 2)), radius)


def render_crop(seed: int) -> Example:
    """For the segmenter: an eye as inexactly centred and scaled as the detector leaves it, or clutter."""
    rng = Sampler(1, seed)
    if rng.draw_flag(0.04):
        return render_eyeless_example(rng)
    radius = CROP_IRIS_RADIUS * rng.draw_log_uniform(0.8, 1.22)
    return render_eye_example(rng, _CENTRE + rng.draw_point(2.2, 2.5), radius)


def render_person(seed: int) -> EarExamples:
    """For the ear's networks: one person's images, then an unlabelled one of an eye or of clutter."""
    images, labels, poses = render_examples(seed)
    clutter = render_scene(seed).image if seed % 3 == 0 else render_eyeless_example(Sampler(3, seed)).image
    return EarExamples(
        np.array([*images, cv2.resize(clutter, images.shape[1:], interpolation=cv2.INTER_CUBIC)]),
        np.array([*labels, np.zeros_like(labels[0])]),
        np.array([*poses, poses[0]]),
    )


@lru_cache(maxsize=1)  # the ear's networks share their examples
def generate_examples(render_example: Renderer, count: int) -> list[NDArray[np.generic]]:
    """Return each field of an example, stacked for the seeds below `count`. Every core is used."""
    seed_ranges = [range(start, min(start + _CHUNK_SIZE, count)) for start in range(0, count, _CHUNK_SIZE)]
    chunks = Parallel(n_jobs=-1)(delayed(_render_chunk)(render_example, seeds) for seeds in seed_ranges)
    return [np.concatenate(field) for field in zip(*chunks, strict=True)]


def _render_chunk(render_example: Renderer, seeds: range) -> list[NDArray[np.generic]]:
    cv2.setNumThreads(1)
    return [np.array(field) for field in zip(*map(render_example, seeds), strict=True)]
