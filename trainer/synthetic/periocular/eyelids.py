"""The shape of the eyelids, and the skin around them."""

import numpy as np

from device.recognition.arrays import FloatArray, PointArray
from trainer.synthetic.painting import Sampler, compute_ramp, compute_smoothstep
from trainer.synthetic.periocular.canvas import SIZE, Canvas

_POSITIONS = np.linspace(-3, 3, 241)  # along the eyelids; the corners of the eye are at -1 and 1


class Eyelids:
    """Two curves, and each pixel's position along them and signed distance inside each."""

    def __init__(self, canvas: Canvas) -> None:
        rng = canvas.rng
        self._half_width = rng.draw_uniform(1.8, 2.9) if rng.draw_flag(0.93) else rng.draw_uniform(2.9, 6)
        max_gaze = min(self._half_width - 1.1, 1.8)
        self._centre_x = min(max(rng.draw_normal(0.45), -max_gaze), max_gaze)
        self.is_gaze_averted = rng.draw_flag(0.12)
        if self.is_gaze_averted:
            self._centre_x = rng.draw_sign() * (max_gaze + rng.draw_uniform(-0.5, 0.4))
        self.is_closed = rng.draw_flag(0.03)
        self.is_hooded = rng.draw_flag(0.3)  # a fold hides the roots of the eyelashes
        self._upper_y, self._lower_y = _draw_curves(rng, self.is_closed)
        self.position = (canvas.x - self._centre_x) * (1 / self._half_width)
        self.upper_distance = canvas.y - _look_up_curve(self._upper_y, self.position)
        self.lower_distance = _look_up_curve(self._lower_y, self.position) - canvas.y
        self.distance = np.minimum(self.upper_distance, self.lower_distance)
        corner_distance = (1 - np.abs(self.position)) * self._half_width
        self.opening = compute_ramp(np.minimum(self.distance, corner_distance), 1.5 * canvas.pixel_size)
        self.extent = compute_smoothstep(1.08 - np.abs(self.position), 0.35)  # 0 beyond the corners
        self.outer_x = self._half_width + abs(self._centre_x)

    def compute_upper_points(self, positions: FloatArray) -> PointArray:
        return self._compute_points(self._upper_y, positions)

    def compute_lower_points(self, positions: FloatArray) -> PointArray:
        return self._compute_points(self._lower_y, positions)

    def _compute_points(self, curve: FloatArray, positions: FloatArray) -> PointArray:
        x = self._centre_x + self._half_width * positions
        return np.asarray(x + 1j * np.interp(positions, _POSITIONS, curve))


def _draw_curves(rng: Sampler, is_closed: bool) -> tuple[FloatArray, FloatArray]:
    uniform = rng.draw_uniform
    height = uniform(0.4, 1.2) if rng.draw_flag(0.78) else uniform(0, 0.55)
    depth = uniform(0.7, 1.25) if rng.draw_flag(0.8) else uniform(0.4, 0.8)
    if rng.draw_flag(0.08):  # looking down, or staring
        height, depth = height + uniform(0, 0.6), depth + uniform(-0.4, 0.4)
    if is_closed:
        depth = uniform(0.2, 0.8)
    corner_y = min(uniform(-0.05, 0.6), depth - 0.05)
    baseline = corner_y + rng.draw_normal(0.2) * _POSITIONS

    def draw_arch(max_exponent: float) -> FloatArray:
        parabola = 1 - _POSITIONS**2
        arch = np.where(parabola > 0, np.abs(parabola) ** uniform(0.7, max_exponent), 0.4 * parabola)
        return np.asarray(arch * (1 + rng.draw_normal(0.25) * _POSITIONS).clip(0.3, 2))

    ripple = uniform(0, 0.03) * np.sin(uniform(2, 6) * _POSITIONS + uniform(0, 6))
    lower = baseline + (depth - corner_y) * draw_arch(1.4)
    upper = baseline - (height + corner_y) * draw_arch(1.25) + ripple
    return (lower + 0.02 if is_closed else upper), lower


def _look_up_curve(curve: FloatArray, positions: FloatArray) -> FloatArray:
    return np.asarray(np.interp(positions, _POSITIONS, curve), np.float32)


def draw_skin(canvas: Canvas, eyelids: Eyelids, skin_intensity: float) -> None:
    """Fill the canvas with skin: shading, pores, the shadow of the orbit, creases and eye shadow."""
    rng, position = canvas.rng, eyelids.position
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform

    def draw_crease(distance: FloatArray, offset: float, width: float) -> FloatArray:
        deviation = (distance + offset + position * rng.draw_normal(0.15)) / width
        return np.asarray(np.exp(-np.minimum(deviation**2, 30)) * eyelids.extent)

    log_gain = rng.draw_shading(int(3 + 100 / canvas.radius_pixels), SIZE) * uniform(0, 0.16)
    log_gain += canvas.coarse_noise * uniform(0, 0.07) + canvas.fine_noise * log_uniform(0.005, 0.08)
    orbit_distance = 0.6 * position**2 + ((canvas.y + uniform(0, 0.8)) * uniform(0.4, 0.8)) ** 2
    log_gain -= uniform(-0.15, 0.5) * np.exp(-np.minimum(orbit_distance, 30))
    for _ in range(rng.integers(3)):
        crease = draw_crease(eyelids.upper_distance, uniform(0.15, 1), log_uniform(0.03, 0.16))
        log_gain -= log_uniform(0.08, 0.7) * crease
    for _ in range(rng.integers(3)):
        crease = draw_crease(eyelids.lower_distance, uniform(0.25, 1.2), log_uniform(0.04, 0.3))
        log_gain -= uniform(-0.15, 0.3) * crease
    if rng.draw_flag(0.15):
        eye_shadow = compute_smoothstep(eyelids.distance + uniform(0.2, 0.8), uniform(0.3, 0.8))
        log_gain -= uniform(0.2, 1) * eye_shadow * eyelids.extent
    lower_margin = compute_smoothstep(eyelids.lower_distance + uniform(0.06, 0.2), 0.08)
    lower_margin *= compute_ramp(0.02 - eyelids.lower_distance, 0.04) * eyelids.extent
    canvas.image = skin_intensity * np.exp(log_gain) * (1 + uniform(-0.15, 0.35) * lower_margin)
