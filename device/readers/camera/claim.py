"""What presentation attack detection must confirm: that a track goes on showing one sample's eye or ear."""

from collections.abc import Callable
from dataclasses import dataclass

from device.readers.camera.track import Track
from device.recognition.observation import Observation
from device.recognition.sample import Sample
from device.recognition.sample_verifier import SampleVerifier


@dataclass(frozen=True, eq=False)
class Claim:
    track: Track
    verifier: SampleVerifier  # of the sample that was identified, or of the last one collected for enrolment
    # A costlier check against the person's references, which a pattern fixed to the camera cannot pass.
    matches_references: Callable[[Sample], bool] = lambda _: True

    def acquire_verified_sample(self, observation: Observation) -> Sample | None:
        sample = self.track.acquire_sample(observation)
        return sample if sample and self.verifier.verify_sample(sample) else None
