"""Ear detection: one network proposes poses, and another fits each to the ear's landmarks."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import BoolArray, FloatArray, GreyImage
from device.recognition.ear.geometry import (
    EAR_HALF_WIDTH,
    SAMPLE_WINDOW,
    ImagePyramid,
    Window,
    is_cropped,
    make_pose,
)
from device.recognition.ear.network_layout import (
    ALIGNER_PATH,
    ALIGNER_WINDOW,
    CELL_PIXELS,
    DETECTOR_PATH,
    DETECTOR_UNIT_HEIGHT,
)
from device.recognition.networks import SIZE_MULTIPLE, run_network

SEARCH_ROW_COUNT = 112  # an ear of a fifth of the frame's height then has 22 pixels
MAX_CANDIDATE_COUNT = 3
MIN_PRESENCE_LOGIT = 0.0
MAX_ALIGNMENT_STEPS = 3
CONVERGED_STEP = 0.04  # the mean movement of the landmarks, in ear heights
# Set on the tuning people. The mean ear covers about 0.42 square ear heights.
MIN_VISIBLE_AREA, MAX_LANDMARK_ERROR = 0.2, 0.036

_CELL_GRID = ALIGNER_WINDOW.downsample_grid(CELL_PIXELS)
_CELL_POINTS = np.dstack(_CELL_GRID.compute_ear_coordinates())


class Detection(NamedTuple):
    pose: FloatArray
    score: float  # higher for a more certain pose
    pixels: GreyImage  # of SAMPLE_WINDOW
    mask: BoolArray  # those that show the ear


class EarDetector:
    def detect_ear(self, pyramid: ImagePyramid) -> Detection | None:
        if is_cropped(pyramid.shape):
            return _fill_frame(pyramid)
        return next(filter(None, (self.follow_ear(pyramid, pose) for pose in _propose_poses(pyramid))), None)

    def follow_ear(self, pyramid: ImagePyramid, pose: FloatArray) -> Detection | None:
        """Fit the affine map from the landmarks that the aligner finds near `pose` to their pixels."""
        for _ in range(MAX_ALIGNMENT_STEPS):
            *coordinates, log_errors, logits = run_network(
                ALIGNER_PATH, pyramid.extract_window(pose, ALIGNER_WINDOW)
            )
            is_ear = (logits > 0) & _mask_frame(pose, pyramid, _CELL_GRID)  # a replicated border misleads
            if not (area := np.count_nonzero(is_ear) / _CELL_GRID.ear_height**2) >= MIN_VISIBLE_AREA / 2:
                return None
            landmarks = np.dstack([*coordinates, np.ones_like(logits)])[is_ear]
            correction = np.vstack([np.linalg.lstsq(landmarks, _CELL_POINTS[is_ear])[0].T, [0, 0, 1]])
            if not 0.25 < (area_ratio := np.linalg.det(correction)) < 4:
                return None
            pose = pose @ correction
            if np.abs(landmarks[:, :2] - _CELL_POINTS[is_ear]).sum(axis=1).mean() < CONVERGED_STEP:
                break
        error = math.exp(log_errors[is_ear].mean())
        if not (area / area_ratio >= MIN_VISIBLE_AREA and error <= MAX_LANDMARK_ERROR):
            return None
        to_cells = np.linalg.solve(_CELL_GRID.pixel_to_ear, correction @ SAMPLE_WINDOW.pixel_to_ear)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        mask = cv2.warpAffine(logits, to_cells[:2], SAMPLE_WINDOW.size, flags=flags) > 0
        return Detection(
            pose,
            MAX_LANDMARK_ERROR / error,
            pyramid.extract_sample(pose),
            mask & _mask_frame(pose, pyramid, SAMPLE_WINDOW),
        )

    def run_graphs(self, image: GreyImage) -> list[FloatArray]:
        return [run_network(path, image) for path in (DETECTOR_PATH, ALIGNER_PATH)]


def _propose_poses(pyramid: ImagePyramid) -> Iterator[FloatArray]:
    """Yield the poses at the highest peaks of the detector's map."""
    height, width = pyramid.shape
    column_count = SIZE_MULTIPLE * math.ceil(SEARCH_ROW_COUNT * width / height / SIZE_MULTIPLE)
    search_window = Window(SEARCH_ROW_COUNT, column_count, SEARCH_ROW_COUNT)
    frame_pose = make_pose((width - 1) / 2, (height - 1) / 2, height)
    presence, *fields = run_network(DETECTOR_PATH, pyramid.extract_window(frame_pose, search_window))
    cell_to_frame = frame_pose @ search_window.downsample_grid(CELL_PIXELS).pixel_to_ear
    is_peak = (presence >= cv2.dilate(presence, np.ones((7, 7), np.uint8))) & (presence > MIN_PRESENCE_LOGIT)
    for row, column in np.argwhere(is_peak)[np.argsort(-presence[is_peak])[:MAX_CANDIDATE_COUNT]]:
        x_offset, y_offset, log_height, tilt, log_width, side_logit = (
            float(each[row, column]) for each in fields
        )
        x, y, _ = cell_to_frame @ (column + x_offset, row + y_offset, 1)
        ear_height = DETECTOR_UNIT_HEIGHT * math.exp(log_height) * height / SEARCH_ROW_COUNT
        yield make_pose(x, y, ear_height, math.degrees(tilt), math.copysign(math.exp(log_width), side_logit))


def _fill_frame(pyramid: ImagePyramid) -> Detection:
    """Take a cropped image as aligned already: it may show too little of the ear for the networks."""
    height, width = pyramid.shape
    pose = make_pose((width - 1) / 2, (height - 1) / 2, height, 0, width / height / (2 * EAR_HALF_WIDTH))
    return Detection(pose, 1.0, pyramid.extract_sample(pose), _mask_frame(pose, pyramid, SAMPLE_WINDOW))


def _mask_frame(pose: FloatArray, pyramid: ImagePyramid, window: Window) -> BoolArray:
    """Return which pixels of `window` are inside the frame."""
    height, width = pyramid.shape
    corners = np.linalg.solve(
        pose @ window.pixel_to_ear, [[0, width, width, 0], [0, 0, height, height], [1] * 4]
    )
    polygon = corners[:2].T.round().astype(np.int32)
    return cv2.fillConvexPoly(np.zeros(window.size[::-1], np.uint8), polygon, 1).view(bool)
