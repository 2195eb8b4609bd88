"""Telling when most of a region is clipped to white."""

import numpy as np

from device.recognition.arrays import GreyImage

WHITE_LEVEL = 250
MAX_CLIPPED_FRACTION = 0.5


def describe_overexposure(pixels: GreyImage, region_name: str) -> str | None:
    """Return the reason for a retake, or None if `pixels` are not overexposed."""
    if (fraction := np.mean(pixels >= WHITE_LEVEL)) <= MAX_CLIPPED_FRACTION:
        return None
    return (
        f"overexposed: {fraction:.0%} of the {region_name} is white; "
        "move back, shade the camera, or lower its exposure_us or gain"
    )
