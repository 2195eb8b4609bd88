"""What the generators of eyes and of ears share: seeded random draws, soft edges and blending."""

from functools import cache

import cv2
import numpy as np

from device.recognition.arrays import FloatArray

NOISE_SIZE = 512


class Sampler(np.random.Generator):
    """Scalars are Python floats, which keep float32 arrays float32."""

    def __init__(self, *seeds: int) -> None:
        super().__init__(np.random.PCG64(seeds))

    def draw_uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def draw_log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.random())

    def draw_normal(self, deviation: float) -> float:
        return self.normal(0, deviation)

    def draw_point(self, x_deviation: float, y_deviation: float) -> complex:
        return complex(self.normal(0, x_deviation), self.normal(0, y_deviation))

    def draw_flag(self, probability: float) -> bool:
        return self.random() < probability

    def draw_sign(self) -> int:
        return 1 if self.draw_flag(0.5) else -1

    def draw_noise(self, exponent: float, magnification: float, size: int) -> FloatArray:
        """Return a random crop of `generate_fractal_noise(exponent)`, magnified to `size` pixels square."""
        side = min(int(size / magnification) + 2, NOISE_SIZE - 1)
        x, y = self.integers(NOISE_SIZE - side, size=2)
        return cv2.resize(generate_fractal_noise(exponent)[y : y + side, x : x + side], (size, size))

    def draw_field(self, shape: tuple[int, ...], scale_pixels: float) -> FloatArray:
        """Return new noise of about unit variance, whose correlation length is about `scale_pixels`."""
        knots = self.standard_normal([max(2, int(length / scale_pixels)) for length in shape], np.float32)
        return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)

    def draw_shading(self, knot_count: int, size: int) -> FloatArray:
        """Return a smooth field through a square grid of standard normal values."""
        knots = self.standard_normal((knot_count, knot_count), np.float32)
        return cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC)


@cache
def generate_fractal_noise(exponent: float) -> FloatArray:
    """Return noise with a variance of 1, whose amplitude spectrum is 1 / frequency**exponent."""
    frequencies = np.hypot(np.fft.fftfreq(NOISE_SIZE)[:, None], np.fft.rfftfreq(NOISE_SIZE)) + 0.006
    white = np.random.default_rng(1).standard_normal((NOISE_SIZE, NOISE_SIZE))
    noise = np.fft.irfft2(np.fft.rfft2(white) / frequencies**exponent)
    return np.asarray((noise - noise.mean()) / noise.std(), np.float32)


def compute_ramp(signed_distance: FloatArray, width: float) -> FloatArray:
    """Rise linearly from 0 to 1 over `width`, through 0.5 at a distance of 0."""
    return np.asarray((signed_distance * np.float32(1 / width) + 0.5).clip(0, 1))


def compute_smoothstep(signed_distance: FloatArray, width: float) -> FloatArray:
    ramp = compute_ramp(signed_distance, width)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))


def blur_image(image: FloatArray, sigma_pixels: float) -> FloatArray:
    if sigma_pixels < 3:
        return cv2.GaussianBlur(image, (0, 0), sigma_pixels)
    reduced = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)  # for speed
    return cv2.resize(cv2.GaussianBlur(reduced, (0, 0), sigma_pixels / 4), image.shape[1::-1])


def blend_into(image: FloatArray, value: FloatArray | float, opacity: FloatArray) -> None:
    image += (value - image) * opacity
