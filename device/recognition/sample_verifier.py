"""1:1 comparison with samples that are not enrolled, such as the earlier frames of a presentation."""

from collections.abc import Sequence

from device.recognition.components import stack_templates
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample


class SampleVerifier:
    def __init__(
        self, recogniser: Recogniser, references: Sequence[Sample], threshold: float | None = None
    ) -> None:
        """The default `threshold` is low, for samples that are expected to be of one eye or ear."""
        self._recogniser = recogniser
        self._threshold = recogniser.matcher.file_enrolment_threshold if threshold is None else threshold
        self._templates = stack_templates([recogniser.encode_sample(sample) for sample in references])

    def verify_sample(self, sample: Sample) -> bool:
        """Return whether `sample` matches any of the references."""
        probe = self._recogniser.matcher.extract_features(sample)
        scores = self._recogniser.compare_templates(probe, self._templates, [""] * len(self._templates))
        return bool((scores.values >= self._threshold).any())
