"""One eye or ear, followed over time."""

import math
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

from device.domain.errors import SampleQualityError
from device.recognition.observation import Observation
from device.recognition.sample import Sample

KEY_FRAME_SECONDS = 0.045  # of the frames in each such interval, only the best is kept
MAX_KEY_FRAME_COUNT = 42  # enough for a light pulse with its baseline
VIDEO_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class KeyFrame:
    time: float
    observation: Observation

    @cached_property
    def pupil_size(self) -> float:
        return self.observation.measure_pupil_size() or math.nan


class Track:
    def __init__(self, observation: Observation, time: float) -> None:
        self.side = observation.side
        self.latest, self.latest_time = observation, time
        self.key_frames = deque[KeyFrame](maxlen=MAX_KEY_FRAME_COUNT)
        self.rejection_reason: str | None = None  # of the last observation that gave no sample
        self.clear_history()

    def clear_history(self) -> None:
        self.key_frames.clear()
        self._interval_start = -math.inf
        self.add_observation(self.latest, self.latest_time)

    def add_observation(self, observation: Observation, time: float) -> None:
        self.latest, self.latest_time = observation, time
        if time - self._interval_start >= KEY_FRAME_SECONDS:
            self._interval_start = time
            self.key_frames.append(KeyFrame(time, observation))
        elif observation.quality > self.key_frames[-1].observation.quality:
            self.key_frames[-1] = KeyFrame(time, observation)

    def acquire_sample(self, observation: Observation) -> Sample | None:
        try:
            return replace(observation.extract_sample(), side=self.side)
        except SampleQualityError as error:
            self.rejection_reason = str(error)
            return None

    def acquire_video(self) -> list[Sample]:
        """Return the usable samples of about one frame in each VIDEO_INTERVAL_SECONDS."""
        observations = {each.time // VIDEO_INTERVAL_SECONDS: each.observation for each in self.key_frames}
        return list(filter(None, map(self.acquire_sample, observations.values())))

    def acquire_best_sample(self, after: float = -math.inf) -> Sample | None:
        """Return the sample of the best usable frame that was exposed later than `after`."""
        observations = [each.observation for each in self.key_frames if each.time > after]
        if self.latest_time > after:
            observations.append(self.latest)
        ranked = sorted(observations, key=lambda observation: -observation.quality)
        return next(filter(None, map(self.acquire_sample, ranked)), None)
