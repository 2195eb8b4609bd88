"""Iris boundaries. A point is the complex number x + iy, with y downwards, so a rotation is a product."""

import cmath
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from device.recognition.arrays import FloatArray, PointArray
from device.recognition.sample import Outline


def create_rays(degrees: NDArray[Any]) -> PointArray:
    """Return unit vectors at `degrees` from the positive x axis, clockwise as the frame is displayed."""
    return np.asarray(np.exp(1j * np.radians(degrees)), np.complex64)


def create_uniform_rays(ray_count: int) -> PointArray:
    """Return unit vectors evenly spaced over 360 degrees."""
    return create_rays(np.arange(ray_count) * 360 / ray_count)


class Ellipse(NamedTuple):
    """Its semi-axes are radius + |elongation| and radius - |elongation|, the first at arg(elongation) / 2."""

    centre: complex
    radius: float
    elongation: complex = 0j

    @classmethod
    def from_outline(cls, outline: Outline) -> Self:
        x, y, half_width, half_height, degrees = outline
        elongation = cmath.rect((half_width - half_height) / 2, 2 * math.radians(degrees))
        return cls(complex(x, y), (half_width + half_height) / 2, elongation)

    def compute_points(self, rays: PointArray) -> PointArray:
        """Return the boundary point for each unit vector in `rays`."""
        return np.asarray(self.centre + self.radius * rays + self.elongation * rays.conj())

    def apply_correction(self, correction: FloatArray) -> "Ellipse":
        """Return a copy with `correction`, in radii, added to radius, centre (x, y), elongation (re, im)."""
        radius, x, y, real, imaginary = (correction * self.radius).tolist()
        return Ellipse(
            self.centre + complex(x, y), self.radius + radius, self.elongation + complex(real, imaginary)
        )

    def to_outline(self) -> Outline:
        excess, degrees = abs(self.elongation), math.degrees(cmath.phase(self.elongation)) / 2
        return Outline(
            self.centre.real, self.centre.imag, self.radius + excess, self.radius - excess, degrees
        )


class Boundaries(NamedTuple):
    pupil: Ellipse
    limbus: Ellipse  # the boundary between iris and sclera

    def to_outlines(self) -> dict[str, Outline]:
        return {"pupil": self.pupil.to_outline(), "iris": self.limbus.to_outline()}

    @classmethod
    def from_outlines(cls, outlines: dict[str, Outline]) -> Self:
        return cls(Ellipse.from_outline(outlines["pupil"]), Ellipse.from_outline(outlines["iris"]))
