"""A recogniser whose tiny frames encode the identities and the score, for testing the code around it."""

import math
from typing import NamedTuple

import numpy as np

from device.domain.errors import NoDetectionError, SampleQualityError
from device.domain.modality import DEFAULT_TARGET_FPIR, Modality, Side
from device.operations.gallery_cache import read_samples
from device.recognition.calibration import Calibration, CalibrationCurve
from device.recognition.components import Matcher, Preprocessor
from device.recognition.model import ComponentSpec, Model
from device.recognition.observation import SampleObservation
from device.recognition.sample import Outline, Sample
from trainer.synthetic.pupils import LivePupil

BLURRED = 255  # an identity that fails the quality check

_SIDES = (None, *Side)
_POSITIONS = {None: 150, Side.RIGHT: 100, Side.LEFT: 200}  # the eyes are 10 radii apart
_RADIUS = 10
_PUPIL_UNITS = 20_000  # of a pupil at rest
_PUPIL_RESET_SECONDS = 1.0


class _Row(NamedTuple):
    """One row of a frame, as 16-bit integers: the iris and the ear at one position."""

    iris: int
    ear: int
    score_tenths: int
    pupil_size: int
    shadow: int
    sharpness: int
    x: int
    side_index: int
    width_percent: int  # of the ear's outline


def create_scene(*, iris=0, ear=0, score=20.0, pupil=None, flat=False, sharpness=100, side=None, width=1.0):
    """Show these identities' iris and ear (0: none). `pupil` is a `PupilModel`, by default a live one."""
    pupil = pupil or _create_reusable_pupil()

    def render_frame(outputs, time):
        pupil_size = round(_PUPIL_UNITS * pupil(time, "light" in outputs))
        shadow = 0 if flat else ("left_lamp" in outputs) + 2 * ("right_lamp" in outputs)
        position = _POSITIONS[side], _SIDES.index(side)
        row = _Row(iris, ear, round(10 * score), pupil_size, shadow, sharpness, *position, round(100 * width))
        return np.array([row], np.uint16).view(np.uint8)

    return render_frame


def combine_scenes(*scenes):
    """Show all of `scenes` in one frame. Each needs its own `side`."""
    return lambda outputs, time: np.vstack([scene(outputs, time) for scene in scenes])


def _create_reusable_pupil():
    """Return a live pupil that is at rest again after an absence, and for a door whose time restarts."""
    pupil, previous_time = LivePupil(), -math.inf

    def get_size(time, is_lit):
        nonlocal pupil, previous_time
        if not 0 <= time - previous_time <= _PUPIL_RESET_SECONDS:
            pupil = LivePupil()
        previous_time = time
        return pupil(time, is_lit)

    return get_size


def read_identities(roster, name, modality=Modality.IRIS):
    """Return the identity and the side of each of a person's stored samples, as a set."""
    samples = read_samples(roster, modality, roster.get_person(name).id)
    return {(int(sample.pixels[0, 0]), sample.side) for sample in samples}


def has_relief(first, second):
    return {first.measures["shadow"], second.measures["shadow"]} == {1, 2}


def _decode_rows(frame):
    if frame.shape[1] != 2 * len(_Row._fields):
        return []
    rows = [_Row(*values) for values in np.ascontiguousarray(frame).view(np.uint16).tolist()]
    return [row for row in rows if row.x in _POSITIONS.values() and row.iris < 256]  # none in a zoomed frame


class FakeObservation(SampleObservation):
    """Like a real one, it follows whichever eye or ear is at its position."""

    def __init__(self, row, column):
        self._row, self._column = row, column
        self._is_iris = _Row._fields[column] == "iris"
        outlines = {_Row._fields[column]: Outline(row.x, 0, _RADIUS * row.width_percent / 100, _RADIUS)}
        if self._is_iris:
            pupil_radius = _RADIUS * self.measure_pupil_size()
            outlines["pupil"] = Outline(row.x, 0, pupil_radius, pupil_radius)
        pixels = np.array([[row[column], row.score_tenths]], np.uint8)
        measures = {"sharpness": row.sharpness, "shadow": row.shadow}
        super().__init__(Sample(pixels, np.ones((1, 2), bool), outlines, measures, _SIDES[row.side_index]))

    def follow_into(self, frame):
        for row in _decode_rows(frame):
            if row.x == self._row.x and row[self._column] not in (0, BLURRED):
                return FakeObservation(row, self._column)
        return None

    def measure_pupil_size(self):
        return 0.4 * self._row.pupil_size / _PUPIL_UNITS if self._is_iris else None


class FakePreprocessor(Preprocessor):
    def __init__(self, spec):
        self._column = spec.settings["column"]

    def extract_samples(self, frame):
        return [observation.extract_sample() for observation in self.detect_observations(frame)]

    def detect_observations(self, frame):
        if not (rows := [row for row in _decode_rows(frame) if row[self._column]]):
            raise NoDetectionError("nothing in view")
        if not (usable_rows := [row for row in rows if row[self._column] != BLURRED]):
            raise SampleQualityError("blurred; hold still")
        return [FakeObservation(row, self._column) for row in usable_rows]


class FakeMatcher(Matcher):
    template_bytes = 1

    def __init__(self, spec):
        pass

    def extract_features(self, sample):
        return sample.pixels[0]

    def encode_template(self, features):
        return bytes(features[:1])

    def compute_similarity(self, probe, templates):
        return np.where(templates[:, 0] == probe[0], probe[1] / 10, 0)


def build_model(modality):
    identity_curve = CalibrationCurve((0.0, 1.0), (0.0, 1.0))
    calibration = Calibration(DEFAULT_TARGET_FPIR[modality], identity_curve, None, 0, None, 1, 1, "nothing")
    preprocessor = ComponentSpec("fake", {"column": list(Modality).index(modality)})
    return Model(modality, "fake", {}, preprocessor, ComponentSpec("fake"), calibration)
