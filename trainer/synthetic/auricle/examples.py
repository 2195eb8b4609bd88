"""Training examples for the ear networks: one person under any light and from any side, with labels."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.ear.geometry import make_pose
from trainer.synthetic.auricle.anatomy import Ear, generate_ear
from trainer.synthetic.auricle.head import generate_head
from trainer.synthetic.auricle.lighting import Light, Skin
from trainer.synthetic.auricle.occluders import draw_occluders
from trainer.synthetic.auricle.scene import Conditions, project_ear
from trainer.synthetic.painting import Sampler, blur_image

IMAGE_SIZE, LABEL_SIZE = 192, 48
SHOT_COUNT = 3
EAR_PIXELS, PROFILE_EAR_PIXELS = 120, 48  # in a close-up, and in an image of the whole profile


class EarExamples(NamedTuple):
    """SHOT_COUNT close-ups of one right ear, then its whole profile."""

    images: GreyImage
    labels: FloatArray  # float16: the landmark coordinates x and y, and the ear's opacity
    poses: FloatArray  # 3x3: the least-squares map from landmark coordinates to the image's -1..1


def render_examples(seed: int) -> EarExamples:
    rng = Sampler(2, seed)
    ear = generate_ear(rng)
    shots = [_render_shot(rng, ear, pixels) for pixels in [EAR_PIXELS] * SHOT_COUNT + [PROFILE_EAR_PIXELS]]
    return EarExamples(*map(np.array, zip(*shots, strict=True)))


def draw_conditions(rng: Sampler) -> Conditions:
    uniform = rng.draw_uniform
    lights = []
    for _ in range(1 + rng.draw_flag(0.4)):
        spread = float(rng.choice([0.15, 0.45, 0.8]))
        x, y = rng.normal((0.1, -0.4 * spread), spread).clip(-1.6, 1.6).tolist()
        lights.append(Light(x, y, uniform(0.3, 1), rng.draw_log_uniform(1.2, 9)))
    weights = uniform(0.2, 1.6) * rng.uniform(0.5, 1.4, 4)
    skin = Skin(tuple(weights.tolist()), uniform(0.1, 0.7), uniform(0, 0.8) ** 2, uniform(8, 70))
    yaw_slope = min(max(rng.draw_normal(0.4) + 0.1, -0.6), 1.1)
    return Conditions(lights, uniform(0.1, 1.2), yaw_slope, rng.draw_normal(0.18), skin)


def _render_shot(rng: Sampler, ear: Ear, ear_pixels: int) -> tuple[GreyImage, FloatArray, FloatArray]:
    conditions = draw_conditions(rng)
    width_scale = rng.draw_log_uniform(0.85, 1.1) / math.hypot(conditions.yaw_slope, 1)
    pose = make_pose(IMAGE_SIZE / 2, IMAGE_SIZE / 2, ear_pixels, 0, width_scale)
    projection = project_ear(ear, generate_head(rng), conditions, pose, (IMAGE_SIZE, IMAGE_SIZE))
    labels = cv2.resize(cv2.merge([projection.landmarks, projection.opacity]), (LABEL_SIZE, LABEL_SIZE))
    fitted_pose = _fit_pose(labels)
    draw_occluders(rng, projection, pose)
    labels[..., 2] = cv2.resize(projection.opacity, (LABEL_SIZE, LABEL_SIZE), interpolation=cv2.INTER_AREA)
    image = projection.radiance * np.exp(rng.draw_uniform(0, 0.3) * rng.draw_shading(4, IMAGE_SIZE))
    image = blur_image(image, 0.3 + rng.random() ** 3 * ear_pixels / 60)
    bright_level = np.quantile(
        image[::3, ::3][projection.opacity[::3, ::3] >= 0.5 * projection.opacity.max()], 0.9
    )
    pixels = cv2.convertScaleAbs(image.clip(0), alpha=rng.draw_uniform(130, 250) / float(bright_level))
    return pixels, labels.astype(np.float16), fitted_pose


def _fit_pose(labels: FloatArray) -> FloatArray:
    rows, columns = np.nonzero(labels[..., 2] > 0.5)
    points = (np.column_stack([columns, rows]) + 0.5) * (2 / LABEL_SIZE) - 1
    landmarks = np.column_stack([labels[rows, columns, :2], np.ones(len(rows))])
    return np.vstack([np.linalg.lstsq(landmarks, points)[0].T, [0, 0, 1]]).astype(np.float32)
