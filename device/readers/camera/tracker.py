"""Following one modality in a camera's video: detect once, then look only where each eye or ear was."""

import math

from device.domain.errors import HardwareError, NoDetectionError, SampleQualityError
from device.hardware.clock import Clock
from device.hardware.frames import Frame, FrameSource
from device.readers.camera.framing import diagnose_framing
from device.readers.camera.scene import SceneMonitor
from device.readers.camera.track import Track
from device.recognition.observation import Observation
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample

FRAME_TIMEOUT_SECONDS = 0.1  # so that a slow camera does not delay the other
MAX_FRAME_AGE_SECONDS = 1.0
# Detection is repeated for a second eye, and for a change that is too small to be noticed.
DETECTION_INTERVAL_SECONDS, BACKGROUND_INTERVAL_SECONDS = 1.0, 4.0
DIAGNOSIS_INTERVAL_SECONDS = 0.5
TRACK_TIMEOUT_SECONDS = 0.7  # longer than a blink
MAX_TRACK_JUMP = 3  # in sizes of the outline; a person's eyes are 7 or more apart
MAX_TRACK_COUNT = 4


class Tracker:
    def __init__(self, source: FrameSource, recogniser: Recogniser, clock: Clock) -> None:
        self.recogniser = recogniser
        self.modality = recogniser.model.modality
        self.tracks: list[Track] = []
        self.frame_time = -math.inf  # of the last frame
        self.fault: str | None = None  # the camera's, until it gives a frame
        self.scene = SceneMonitor()
        self.detection_seconds = 0.0  # a moving average
        self._source, self._clock = source, clock
        self._detected_at = self._diagnosed_at = -math.inf
        self._detection_rejection: str | None = None
        self._diagnosis: str | None = None

    @property
    def current_tracks(self) -> list[Track]:
        """The tracks that were found in the last frame."""
        return [track for track in self.tracks if track.latest_time == self.frame_time]

    @property
    def rejection_reason(self) -> str | None:
        """Why the last frame gives no sample, if someone is in it."""
        reasons = [track.rejection_reason for track in self.current_tracks] or [self._detection_rejection]
        return next(filter(None, reasons), None)

    def clear_history(self) -> None:
        """Forget all but the last frame, since the others may show the previous person."""
        for track in self.tracks:
            track.clear_history()

    def acquire_current_samples(self) -> list[Sample]:
        return [sample for track in self.current_tracks if (sample := track.acquire_sample(track.latest))]

    def process_frame(
        self, *, after: float = -math.inf, timeout_seconds: float = FRAME_TIMEOUT_SECONDS
    ) -> None:
        """Process the next frame exposed later than `after`, if it arrives in time. A fault ends tracks."""
        after = max(after, self.frame_time, self._clock.get_monotonic_time() - MAX_FRAME_AGE_SECONDS)
        try:
            frame = self._source.wait_for_frame(after=after, timeout_seconds=timeout_seconds)
        except HardwareError as error:
            self.fault, self.tracks, self._detection_rejection = str(error), [], None
            return
        if frame is None:
            return
        self.fault, self.frame_time = None, frame.exposed_at
        for track in self.tracks:
            if observation := track.latest.follow_into(frame.pixels):
                track.add_observation(observation, frame.exposed_at)
        if self._needs_detection(frame):
            self._detect_observations(frame)
        self.tracks = [
            track for track in self.tracks if frame.exposed_at - track.latest_time < TRACK_TIMEOUT_SECONDS
        ]

    def _needs_detection(self, frame: Frame) -> bool:
        interval = BACKGROUND_INTERVAL_SECONDS if self.scene.shows_background else DETECTION_INTERVAL_SECONDS
        is_due = frame.exposed_at - self._detected_at >= interval
        if not self.tracks:
            return self.scene.detect_change(frame) or is_due
        self.scene.reset_change(frame.exposed_at)
        return is_due or len(self.current_tracks) < len(self.tracks)

    def _detect_observations(self, frame: Frame) -> None:
        self._detected_at, start_time = frame.exposed_at, self._clock.get_monotonic_time()
        try:
            observations = self.recogniser.preprocessor.detect_observations(frame.pixels)
        except NoDetectionError:
            self._diagnose_framing(frame)
        except SampleQualityError as error:
            self._detection_rejection, self._diagnosis = str(error), None
        else:
            self._detection_rejection = self._diagnosis = None
            for observation in observations:
                self._assign_observation(observation)
        self.detection_seconds += (self._clock.get_monotonic_time() - start_time - self.detection_seconds) / 4

    def _diagnose_framing(self, frame: Frame) -> None:
        """This costs another detection, so it is not done for each frame, nor begun in a busy scene."""
        scene = self.scene
        if self.tracks or scene.shows_background or (scene.is_busy and not self._diagnosis):
            self._diagnosis = None
        elif frame.exposed_at - self._diagnosed_at >= DIAGNOSIS_INTERVAL_SECONDS:
            self._diagnosed_at = frame.exposed_at
            self._diagnosis = diagnose_framing(
                self.recogniser.preprocessor, frame.pixels, is_view_filled=scene.is_view_filled
            )
        self._detection_rejection = self._diagnosis

    def _assign_observation(self, observation: Observation) -> None:
        """Continue the nearest track. PAD verifies that a track shows one eye or ear, so this need not."""

        def measure_jump(track: Track) -> float:
            return math.dist(track.latest.outline[:2], observation.outline[:2]) / observation.outline.size

        track = min(self.tracks, key=measure_jump, default=None)
        if track is None or measure_jump(track) > MAX_TRACK_JUMP:
            self.tracks = [*self.tracks, Track(observation, self.frame_time)][-MAX_TRACK_COUNT:]
            return
        track.side = observation.side or track.side
        if track.latest_time < self.frame_time:
            track.add_observation(observation, self.frame_time)
