"""Ear detection: a sliding-window search over scale, tilt and side, then cascaded pose regression."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.ear.detection import Detection
from device.recognition.ear.geometry import (
    SAMPLE_MASK,
    SAMPLE_WINDOW,
    ImagePyramid,
    Window,
    is_cropped,
    make_pose,
)
from device.recognition.graph import load_graph
from device.recognition.model import ComponentSpec

DETECTION_WINDOW, GATE_WINDOW = Window(52, 36, 40), Window(84, 52, 72)
MIN_DETECTION_SCORE = 4.0
CELL_PIXELS = 4  # the side of an edge map's cell, and so the stride of the search
SIDES = (1, -1)  # right, left
TILTS_DEGREES = range(-36, 37, 12)  # covers the ear's own inclination as well as the head's
ORIENTATIONS = [(tilt, side) for side in SIDES for tilt in TILTS_DEGREES]  # the search graph's channels
EAR_HEIGHT_FRACTIONS = np.geomspace(1, 1 / 3, 7)  # of the frame's height
PADDING_PIXELS = 3 * CELL_PIXELS  # how far a window may extend beyond each edge of the frame
CROPPED_ASPECT_RATIO = 0.7  # width / height of a cropped image of a typical ear
CANDIDATE_COUNT = 6
COARSE_REGRESSOR, FINE_REGRESSOR = 0, 1
# Each step is a regressor's index, and the number of candidates kept after it.
ALIGNMENT_STEPS = [(COARSE_REGRESSOR, 6), (COARSE_REGRESSOR, 3), (FINE_REGRESSOR, 2), (FINE_REGRESSOR, 2)]

TRACKING_STEPS = [(COARSE_REGRESSOR, 1), (FINE_REGRESSOR, 1)]


class _Candidate(NamedTuple):
    pose: FloatArray
    score: float  # in standard deviations above the mean score of background windows


class Format1Detector:
    def __init__(self, spec: ComponentSpec) -> None:
        self._search_graph = load_graph(spec, "search")
        self._align_graph = load_graph(spec, "align")
        self._gate_graph = load_graph(spec, "gate")

    def detect_ear(self, pyramid: ImagePyramid) -> Detection | None:
        if is_cropped(pyramid.shape):
            return self._align_poses(pyramid, _make_full_frame_poses(pyramid), ALIGNMENT_STEPS[-1:])
        return self._align_poses(pyramid, self._search_candidates(pyramid), ALIGNMENT_STEPS)

    def follow_ear(self, pyramid: ImagePyramid, pose: FloatArray) -> Detection | None:
        return self._align_poses(pyramid, np.array([pose]), TRACKING_STEPS)

    def run_graphs(self, image: GreyImage) -> list[FloatArray]:
        pyramid, pose = ImagePyramid(image), make_pose(image.shape[1] / 2, len(image) / 2, len(image))
        batch = pyramid.extract_batch([pose], DETECTION_WINDOW)
        return [
            *self._search_graph(batch),
            *self._align_graph(batch),
            self._compute_gate_score(pyramid, pose),
        ]

    def _align_poses(
        self, pyramid: ImagePyramid, poses: FloatArray, steps: list[tuple[int, int]]
    ) -> Detection | None:
        for regressor_index, kept_count in steps:
            corrections, scores = self._evaluate_poses(pyramid, poses)
            poses[:, :2] += poses[:, :2, :2] @ corrections[:, regressor_index]
            poses = poses[np.argsort(-scores.ravel())[:kept_count]]
        _, scores = self._evaluate_poses(pyramid, poses)
        pose, score = poses[scores.argmax()], float(scores.max())
        is_ear = score >= MIN_DETECTION_SCORE and self._compute_gate_score(pyramid, pose).item() > 0
        return (
            Detection(pose, score, pyramid.extract_window(pose, SAMPLE_WINDOW), SAMPLE_MASK)
            if is_ear
            else None
        )

    def _compute_gate_score(self, pyramid: ImagePyramid, pose: FloatArray) -> FloatArray:
        """Return the gate SVM's margin, positive for an ear. The linear detector accepts rings and text."""
        return self._gate_graph(pyramid.extract_batch([pose], GATE_WINDOW))[0]

    def _search_candidates(self, pyramid: ImagePyramid) -> FloatArray:
        """Return the poses of the CANDIDATE_COUNT best detections over all scales."""
        ear_heights = EAR_HEIGHT_FRACTIONS * pyramid.shape[0]
        detections = [peak for height in ear_heights for peak in self._search_scale(pyramid, height)]
        detections.sort(key=lambda detection: -detection.score)
        return np.array([detection.pose for detection in detections[:CANDIDATE_COUNT]])

    def _search_scale(self, pyramid: ImagePyramid, ear_height: float) -> Iterator[_Candidate]:
        """Yield the best detection of a right ear that is `ear_height` pixels high, then of a left ear."""
        window = DETECTION_WINDOW
        row_count, column_count = (
            round(length * window.ear_height / ear_height) + 2 * PADDING_PIXELS for length in pyramid.shape
        )
        search_area = Window(row_count, column_count, window.ear_height)
        upright_pose = make_pose(pyramid.shape[1] / 2, pyramid.shape[0] / 2, ear_height)
        (score_maps,) = self._search_graph(pyramid.extract_batch([upright_pose], search_area))
        area_to_frame = upright_pose @ search_area.pixel_to_ear
        for side, scores in zip(
            SIDES, score_maps.reshape(len(SIDES), -1, *score_maps.shape[2:]), strict=True
        ):
            tilt_index, row, column = np.unravel_index(scores.argmax(), scores.shape)
            centre_x = CELL_PIXELS * column + (window.column_count - 1) / 2
            centre_y = CELL_PIXELS * row + (window.row_count - 1) / 2
            x, y, _ = area_to_frame @ (centre_x, centre_y, 1)
            pose = make_pose(x, y, ear_height, TILTS_DEGREES[tilt_index], side)
            yield _Candidate(pose, scores[tilt_index, row, column])

    def _evaluate_poses(self, pyramid: ImagePyramid, poses: FloatArray) -> list[FloatArray]:
        """Return both regressors' 2x3 corrections to each pose, in ear coordinates, and each pose's score."""
        return self._align_graph(pyramid.extract_batch(poses, DETECTION_WINDOW))


def _make_full_frame_poses(pyramid: ImagePyramid) -> FloatArray:
    """Return the poses of a right and a left ear that fill the frame."""
    height, width = pyramid.shape
    width_scale = width / height / CROPPED_ASPECT_RATIO
    return np.array([make_pose(width / 2, height / 2, height, 0, side * width_scale) for side in SIDES])
