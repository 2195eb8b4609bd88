"""Quality measures and their limits. They affect security: badly segmented irises can match one another.

The measures have the names of ISO/IEC 29794-6, and its formulas except that sharpness is measured on the
pupil's edge, and that the iris-sclera contrast is negative if the iris is the brighter.
"""

import math
import operator
import statistics

import cv2
import numpy as np

from device.domain.errors import SampleQualityError
from device.recognition.arrays import BoolArray
from device.recognition.iris.geometry import create_rays
from device.recognition.iris.sampling import Pyramid
from device.recognition.iris.segmentation import Segmentation

type Measures = dict[str, float]

# These limits were set by hand, outside the range of nearly all near-infrared images of the tuning people.
MIN_DIAMETER_PIXELS = 70  # the supported range starts at 90
MAX_PUPIL_DILATION = 75  # percent
MIN_IRIS_PUPIL_CONTRAST = 10
MIN_IRIS_SCLERA_CONTRAST = -15  # under near-infrared light the two can be equally bright
MAX_INFRARED_SCLERA_CONTRAST = 55  # only selects the advice
MAX_PUPIL_UNCERTAINTY, MAX_LIMBUS_UNCERTAINTY = 0.14, 0.2  # iris radii
MAX_DISTORTION = 0.2  # the pupil's elongation in pupil radii, or its offset from the centre in iris radii
MIN_SHARPNESS = 9.0  # sharp frames give 15 to 40
MIN_USABLE_IRIS_AREA = 25  # percent

_LIGHT_ADVICE = "use near-infrared light, and block visible light"
_RAYS = create_rays(np.linspace(-20, 200, 23))[:, None]  # the upper arc is often occluded
_LATERAL_RAYS = np.flatnonzero(np.abs(_RAYS.imag) < 0.55)  # where the sclera is visible
_EDGE_STEP = 0.01  # in iris radii
_EDGE_OFFSETS = _EDGE_STEP * np.arange(-12, 13)


def measure_boundaries(pyramid: Pyramid, segmentation: Segmentation) -> Measures:
    """Measure on radial profiles: across the pupil's edge, then a point each of pupil, iris and sclera."""
    pupil, limbus = segmentation.boundaries
    width = limbus.radius - pupil.radius
    offsets = np.concatenate(
        [limbus.radius * _EDGE_OFFSETS, [-pupil.radius / 2, width / 2, width + limbus.radius / 6]]
    )
    profiles = pyramid.sample_points(
        pupil.compute_points(_RAYS) + _RAYS * offsets.astype(np.float32), limbus.radius / 75
    )
    # A trimmed mean excludes eyelashes and specular reflections.
    trimmed = np.sort(profiles, axis=0)[len(_RAYS) // 3 : -len(_RAYS) // 3]
    *edge, pupil_level, iris_level, _ = cv2.reduce(trimmed, 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[0].tolist()
    pupil_level = min(pupil_level, *edge)  # a ring of lamps may be reflected in the pupil
    weber_ratio = max(iris_level - pupil_level, 0) / (1 + pupil_level)
    lateral_iris, sclera = map(statistics.median, profiles[_LATERAL_RAYS, -2:].T.tolist())
    max_gradient = max(map(operator.sub, edge[2:], edge)) / (2 * _EDGE_STEP)
    return {
        "iris_radius": limbus.radius,
        "pupil_dilation": 100 * pupil.radius / limbus.radius,
        "iris_pupil_concentricity": 100 * max(1 - abs(pupil.centre - limbus.centre) / limbus.radius, 0),
        "iris_pupil_contrast": 100 * weber_ratio / (0.75 + weber_ratio),
        "iris_sclera_contrast": 100
        * (sclera - lateral_iris)
        / max(sclera + lateral_iris - 2 * pupil_level, 1),
        # The iris's radius over the width of the pupil's edge, which ignores texture and exposure.
        "sharpness": max(max_gradient, 0) / max(max(edge) - min(edge), 1),
    }


def check_boundaries(segmentation: Segmentation, measures: Measures) -> None:
    """The order gives the right advice: blur or a faint pupil also distorts the measures after it."""
    pupil, limbus = segmentation.boundaries
    if not 2 * limbus.radius >= MIN_DIAMETER_PIXELS:
        raise SampleQualityError(
            f"the iris is {2 * limbus.radius:.0f} pixels across, needs {MIN_DIAMETER_PIXELS}; come closer"
        )
    if not (contrast := measures["iris_pupil_contrast"]) >= MIN_IRIS_PUPIL_CONTRAST:
        raise SampleQualityError(
            f"the pupil is as dark as the iris: iris-pupil contrast {contrast:.0f}, "
            f"needs {MIN_IRIS_PUPIL_CONTRAST}; open the eye wide, {_LIGHT_ADVICE}"
        )
    if not (sharpness := measures["sharpness"]) >= MIN_SHARPNESS:
        is_dark = (
            measures["iris_sclera_contrast"] > MAX_INFRARED_SCLERA_CONTRAST
        )  # which blurs the pupil's edge
        raise SampleQualityError(
            f"out of focus: sharpness {math.floor(10 * sharpness) / 10}, needs {MIN_SHARPNESS:.0f}; "
            + (f"the iris is very dark: {_LIGHT_ADVICE}" if is_dark else "hold still at the marked distance")
        )
    for name, uncertainty, limit in [
        ("pupil", segmentation.pupil_uncertainty, MAX_PUPIL_UNCERTAINTY),
        ("iris", segmentation.limbus_uncertainty, MAX_LIMBUS_UNCERTAINTY),
    ]:
        if not uncertainty <= limit:
            raise SampleQualityError(
                f"the {name}'s boundary is uncertain by {uncertainty:.1%} of the iris's radius, "
                f"limit {limit:.0%}; open the eye wide, {_LIGHT_ADVICE}"
            )
    if not (contrast := measures["iris_sclera_contrast"]) >= MIN_IRIS_SCLERA_CONTRAST:
        raise SampleQualityError(
            f"a dark iris may have been taken for the pupil: iris-sclera contrast {contrast:.0f}, "
            f"needs {MIN_IRIS_SCLERA_CONTRAST}; {_LIGHT_ADVICE}"
        )
    if not (dilation := measures["pupil_dilation"]) <= MAX_PUPIL_DILATION:
        raise SampleQualityError(
            f"pupil dilation {dilation:.0f}%, limit {MAX_PUPIL_DILATION}%; add light to constrict the pupil"
        )
    distortion = max(abs(pupil.centre - limbus.centre) / limbus.radius, abs(pupil.elongation) / pupil.radius)
    if not distortion <= MAX_DISTORTION:
        raise SampleQualityError(
            f"the pupil is off centre or out of round by {distortion:.0%}, "
            f"limit {MAX_DISTORTION:.0%}; look straight into the camera"
        )


def measure_usable_area(mask: BoolArray) -> float:
    return 100 * int(np.count_nonzero(mask)) / mask.size


def check_usable_area(usable_area: float) -> None:
    if usable_area < MIN_USABLE_IRIS_AREA:
        raise SampleQualityError(
            f"usable iris area {math.floor(usable_area)}%, needs {MIN_USABLE_IRIS_AREA}%; open the eye wide"
        )
