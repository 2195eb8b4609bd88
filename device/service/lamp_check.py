"""The part of `device check` that measures each side lamp's fraction of the light on an ear."""

import numpy as np

from device.recognition.arrays import GreyImage
from device.recognition.sample import Outline
from device.service.camera_access.protocol import LampFrames

# The range in which nearly all generated ears pass the relief check (docs/security.md).
MIN_LAMP_FRACTION, MAX_LAMP_FRACTION = 0.35, 0.6
CAMERA_GAMMA = 2.2  # approximates a camera's tone curve
MAX_CLIPPED_FRACTION = 0.1  # of the ear's pixels
_WHITE_LEVEL = 251


def describe_lamp(frames: LampFrames, outline: Outline) -> tuple[bool, str]:
    """Return whether the lamp's strength is correct within `outline`, and the measurement with any advice."""
    lit, unlit = (_crop_outline(frame, outline) for frame in frames)
    if np.mean(lit >= _WHITE_LEVEL) > MAX_CLIPPED_FRACTION:
        return False, "overexposes the ear; lower the camera's exposure_us or gain, or dim the lamp"
    fraction = max(1 - _measure_radiance(unlit) / _measure_radiance(lit), 0)
    detail = f"gives {fraction:.0%} of the light on the ear"
    if MIN_LAMP_FRACTION <= fraction <= MAX_LAMP_FRACTION:
        return True, detail
    advice = (
        "check its wiring, aim it at the ear, shade the ear from daylight, or add LEDs"
        if fraction < MIN_LAMP_FRACTION
        else "raise its resistor, or check that the steady infrared LEDs are on"
    )
    limits = f"{MIN_LAMP_FRACTION:.0%} to {MAX_LAMP_FRACTION:.0%}"
    return False, f"{detail}, needs {limits}, so members may be denied; {advice} (docs/hardware.md)"


def _crop_outline(frame: GreyImage, outline: Outline) -> GreyImage:
    half_width, half_height = outline.half_extents
    left, top = max(round(outline.x - half_width), 0), max(round(outline.y - half_height), 0)
    return frame[top : round(outline.y + half_height), left : round(outline.x + half_width)]


def _measure_radiance(pixels: GreyImage) -> float:
    return float(np.mean((pixels + 0.5) ** CAMERA_GAMMA))
