"""Whole training examples: an eye as a camera delivers it, with its labels."""

from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from trainer.synthetic.painting import Sampler, blur_image
from trainer.synthetic.periocular.canvas import PIXEL_X, PIXEL_Y, SIZE, Canvas
from trainer.synthetic.periocular.eyeball import draw_eyeball
from trainer.synthetic.periocular.eyelids import Eyelids, draw_skin
from trainer.synthetic.periocular.hair import draw_hair
from trainer.synthetic.periocular.surroundings import draw_surroundings, render_eyeless_scene

IMAGE_SIZE, MAP_SIZE = SIZE // 2, SIZE // 4


class Example(NamedTuple):
    """Without an open eye, the maps and the radius are 0."""

    image: GreyImage
    maps: GreyImage  # the coverage of the whole pupil, the whole iris, the eye's opening, and occluders
    iris: tuple[float, float, float]  # x, y and radius, in pixels of `image` from its corner


def render_eye_example(rng: Sampler, centre: complex, radius: float) -> Example:
    """Draw an iris at `centre` with `radius`, both in pixels of the example's image."""
    scale = SIZE / IMAGE_SIZE
    canvas = Canvas(rng, scale * centre - (0.5 + 0.5j), scale * radius)
    eyelids, skin_intensity = Eyelids(canvas), rng.draw_uniform(0.3, 0.9)
    draw_skin(canvas, eyelids, skin_intensity)
    eyeball = draw_eyeball(canvas, eyelids, skin_intensity)
    hair_intensity = skin_intensity * rng.draw_log_uniform(0.03, 0.4)
    if rng.draw_flag(0.3):  # as dark as the pupil
        hair_intensity = min(eyeball.pupil_intensity * rng.draw_uniform(0.8, 1.6), 0.4 * skin_intensity)
    draw_hair(canvas, eyelids, hair_intensity)
    draw_surroundings(canvas, eyelids, hair_intensity)
    image = _simulate_camera(canvas, skin_intensity)
    maps = cv2.merge([eyeball.pupil, eyeball.iris, eyelids.opening, canvas.occlusion])
    if eyelids.is_closed:
        return _create_empty_example(image)
    return Example(
        _reduce_image(image, IMAGE_SIZE), _reduce_image(maps, MAP_SIZE), (centre.real, centre.imag, radius)
    )


def render_eyeless_example(rng: Sampler) -> Example:
    return _create_empty_example(render_eyeless_scene(rng))


def _create_empty_example(image: FloatArray) -> Example:
    return Example(_reduce_image(image, IMAGE_SIZE), np.zeros((MAP_SIZE, MAP_SIZE, 4), np.uint8), (0, 0, 0))


def _reduce_image(image: FloatArray, size: int) -> GreyImage:
    reduced = cv2.resize(image.clip(0, 1), (size, size), interpolation=cv2.INTER_AREA)
    return np.asarray(reduced * 255 + 0.5, np.uint8)


def _simulate_camera(canvas: Canvas, skin_intensity: float) -> FloatArray:
    """Apply uneven light, vignetting, haze, defocus, motion blur and exposure, and crop the frame."""
    rng, radius = canvas.rng, canvas.radius_pixels
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    image = canvas.image * np.exp(rng.draw_shading(3, SIZE) * uniform(0, 0.25))
    if rng.draw_flag(0.35):
        axis = SIZE / 2 * (1 + 1j) + rng.draw_point(20, 20)
        field_angle = np.hypot(PIXEL_X - axis.real, PIXEL_Y - axis.imag) * (1.5 / SIZE)
        image *= np.exp(-log_uniform(0.2, 2.5) * field_angle ** uniform(2, 4))
    if rng.draw_flag(0.3):
        image += log_uniform(0.05, 1.5) * skin_intensity * np.exp(rng.draw_shading(3, SIZE) * uniform(0, 0.3))
    if rng.draw_flag(0.6):
        image = blur_image(image, log_uniform(0.4, max(0.6, radius * (0.22 if rng.draw_flag(0.2) else 0.07))))
    if rng.draw_flag(0.08):
        length = int(uniform(2, 0.13 * radius + 2)) | 1
        image = cv2.blur(image, (length, 1) if rng.draw_flag(0.5) else (1, length))
    exposure = uniform(0.45, 1.2) if rng.draw_flag(0.85) else log_uniform(0.12, 1.5)
    image *= exposure / (float(np.quantile(image[::8, ::8], 0.85)) + 1e-3)
    return _replicate_borders(canvas, image) if rng.draw_flag(0.3) else image


def _replicate_borders(canvas: Canvas, image: FloatArray) -> FloatArray:
    """End the frame near the iris on some sides. The device fills what lies beyond in the same way."""
    rng, centre = canvas.rng, canvas.centre
    left, top, right, bottom = (
        canvas.radius_pixels * rng.draw_uniform(0.7, 2.2) if rng.draw_flag(0.6) else SIZE for _ in range(4)
    )
    rows = np.arange(SIZE).clip(int(centre.imag - top), int(centre.imag + bottom)).clip(0, SIZE - 1)
    columns = np.arange(SIZE).clip(int(centre.real - left), int(centre.real + right)).clip(0, SIZE - 1)
    return image[rows][:, columns]
