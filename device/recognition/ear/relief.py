"""Presentation attack detection: an ear's shading depends on the lamp direction, and a print's does not."""

from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from device.recognition.arrays import BoolArray, FloatArray, GreyImage
from device.recognition.ear.geometry import SAMPLE_MASK, SAMPLE_WINDOW
from device.recognition.sample import Sample

# Both were set by hand, and measured on rendered ears and prints only (docs/security.md).
MIN_RELIEF = 0.15
MIN_CORRELATION = 0.2  # below this, the samples are too far out of alignment to be registered

_INLIER_FRACTION = 0.85
_MAX_SHIFT_PIXELS = 20
_MAX_BLUR_PIXELS = 9  # the largest defocus or motion blur kernel that is compensated
_BLACK_LEVEL, _WHITE_LEVEL = 4, 251  # a pixel at or beyond these is clipped


def has_relief(first: Sample, second: Sample) -> bool:
    """Return whether two samples, lit from the left and from the right in either order, show a 3D ear."""
    return measure_relief(first, second) >= MIN_RELIEF


def measure_relief(first: Sample, second: Sample) -> float:
    """Return the fraction of the shading that changes with the lamp, or 0 if it cannot be measured.

    Switching lamps swaps the lit and shaded sides of every fold, whereas a print's brightness changes only
    smoothly. So the residual after compensating for motion, blur and exposure is due to relief.
    """
    fixed, moving = (cv2.resize(sample.pixels, SAMPLE_WINDOW.size) for sample in (first, second))
    first_layout, second_layout = (_extract_shading(each, 2, 16)[SAMPLE_MASK] for each in (fixed, moving))
    if not (min(first_layout.std(), second_layout.std()) > 1e-3):  # a uniform image has no correlation
        return 0.0
    if np.corrcoef(first_layout, second_layout)[0, 1] < MIN_CORRELATION:
        return 0.0
    if _compute_shared_mask(fixed, moving).sum() < SAMPLE_MASK.sum() / 2:
        return 0.0
    # Moving shadows can make a registration diverge. A print needs only one that converges to be rejected.
    changes = (_measure_change(fixed, each) for each in [moving, *_register_image(fixed, moving)])
    return min((change for change in changes if change is not None), default=0.0)


def _measure_change(first: GreyImage, second: GreyImage) -> float | None:
    mask = _compute_shared_mask(first, second)
    first_shading, second_shading = _extract_shading(first), _extract_shading(second)
    if mask.sum() < SAMPLE_MASK.sum() / 2 or not second_shading[mask].std():
        return None
    return min(
        _measure_residual(first_shading, second_shading, mask),
        _measure_residual(second_shading, first_shading, mask),
    )


def _register_image(fixed: GreyImage, moving: GreyImage) -> Iterator[GreyImage]:
    """Yield `moving`, warped onto `fixed` by each estimate of a homography, which models a print's motion."""
    target, source = _extract_shading(fixed), _extract_shading(moving)
    energies = _compute_local_energy(target), _compute_local_energy(source)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    # The energy tolerates a rotation or a tilt, and the search a shift. The shading then registers exactly.
    for homography, stages in [
        (np.eye(3, dtype=np.float32), [energies, (target, source)]),
        (_search_translation(target, source), [(target, source)]),
    ]:
        for first, second in stages:
            with suppress(cv2.error):
                homography = _estimate_homography(first, second, homography)
            yield cv2.warpPerspective(
                moving, homography, fixed.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
            )


def _search_translation(target: FloatArray, source: FloatArray) -> FloatArray:
    margin = _MAX_SHIFT_PIXELS
    scores = cv2.matchTemplate(source, target[margin:-margin, margin:-margin], cv2.TM_CCOEFF_NORMED)
    x, y = cv2.minMaxLoc(scores)[3]
    return np.array([[1, 0, x - margin], [0, 1, y - margin], [0, 0, 1]], np.float32)


def _estimate_homography(target: FloatArray, source: FloatArray, initial: FloatArray) -> FloatArray:
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
    mask = SAMPLE_MASK.astype(np.uint8)
    return cv2.findTransformECC(target, source, initial.copy(), cv2.MOTION_HOMOGRAPHY, criteria, mask, 3)[1]


def _compute_local_energy(shading: FloatArray) -> FloatArray:
    """Return the local RMS of `shading`, which marks the folds whichever side is lit."""
    return np.asarray(np.sqrt(cv2.GaussianBlur(shading**2, (0, 0), 3)))


def _compute_shared_mask(first: GreyImage, second: GreyImage) -> BoolArray:
    """Return the ear's pixels that are clipped in neither image."""
    is_clipped = (np.minimum(first, second) <= _BLACK_LEVEL) | (np.maximum(first, second) >= _WHITE_LEVEL)
    kernel = np.ones((_MAX_BLUR_PIXELS, _MAX_BLUR_PIXELS), np.uint8)
    return np.asarray(cv2.dilate(is_clipped.astype(np.uint8), kernel) == 0) & SAMPLE_MASK


def _extract_shading(pixels: GreyImage, fine_sigma: float = 1.5, coarse_sigma: float = 6) -> FloatArray:
    """Band-pass the log image to the scale of an ear's folds, removing sensor noise and lamp falloff."""
    log_image = np.log(pixels.astype(np.float32) + 4)
    fine, coarse = (cv2.GaussianBlur(log_image, (0, 0), sigma) for sigma in (fine_sigma, coarse_sigma))
    return np.asarray(fine - coarse)


def _measure_residual(target: FloatArray, source: FloatArray, mask: BoolArray) -> float:
    """Return the relative residual of `target` after a least-squares blur and smooth gain of `source`."""
    padded = np.pad(source, _MAX_BLUR_PIXELS // 2, "edge")
    patches = sliding_window_view(padded, (_MAX_BLUR_PIXELS, _MAX_BLUR_PIXELS))[mask]
    patches = patches[:, ::2, ::2].reshape(len(patches), -1)
    # A blur kernel is point-symmetric, whereas relief is not.
    blur_terms = (patches + patches[:, ::-1])[:, : patches.shape[1] // 2 + 1]
    y, x = (indices / len(target) for indices in np.nonzero(mask))
    gain_terms = source[mask, None] * np.column_stack([x, y, x * x, x * y, y * y])
    basis = np.column_stack([blur_terms, gain_terms, np.ones_like(x)])
    residual = target[mask] - basis @ np.linalg.lstsq(basis, target[mask])[0]
    # Relief covers the whole ear. A local change, such as the frame's edge across a print, must not count.
    is_inlier = abs(residual) <= np.quantile(abs(residual), _INLIER_FRACTION)
    basis, values = basis[is_inlier], target[mask][is_inlier]
    residual = values - basis @ np.linalg.lstsq(basis, values)[0]
    return float(residual.std() / values.std())
