"""The door's gallery, with its samples in memory instead of in a roster."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from device.recognition.acquisition import Rejection, acquire_samples
from device.recognition.arrays import GreyImage
from device.recognition.gallery import Gallery, Match
from device.recognition.pattern_guard.guarded_gallery import create_gallery
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample

# The guard expects a sample for each template. For a random template it gets this one, which it skips
# because it has no outlines.
PADDING_SAMPLE = Sample(np.zeros((1, 1), np.uint8), np.zeros((1, 1), bool))


class EncodedSample(NamedTuple):
    sample: Sample
    features: Any


def encode_samples(recogniser: Recogniser, samples: Sequence[Sample] | Rejection) -> list[EncodedSample]:
    if isinstance(samples, Rejection):
        return []
    return [EncodedSample(sample, recogniser.matcher.extract_features(sample)) for sample in samples]


def encode_frame(recogniser: Recogniser, frame: GreyImage) -> list[EncodedSample]:
    """Return each usable eye or ear of `frame`: none for a failure to acquire."""
    return encode_samples(recogniser, acquire_samples(recogniser.preprocessor, frame))


def enrol_members(recogniser: Recogniser, members: Mapping[str, Iterable[list[EncodedSample]]]) -> Gallery:
    """Enrol the first sample of each of a member's images, without the consistency checks of an enrolment.

    A name that is added to the gallery later is padding, and must have only one template.
    """
    samples: dict[str, list[Sample]] = {}
    gallery = create_gallery(recogniser, lambda name: samples.get(name, [PADDING_SAMPLE]))
    for name, images in members.items():
        references = [image[0] for image in images if image]
        samples[name] = [each.sample for each in references]
        gallery.add_templates(
            name, [recogniser.matcher.encode_template(each.features) for each in references]
        )
    return gallery


def identify_probes(
    gallery: Gallery, probes: Sequence[EncodedSample], claimed_name: str | None = None
) -> Match | None:
    """Decide on the samples of one frame, as `GalleryCache.identify_samples` does."""
    if not len(gallery):
        return None
    matches = (
        gallery.identify_probe(*probe, frame_count=len(probes), claimed_name=claimed_name) for probe in probes
    )
    return max(filter(None, matches), key=lambda match: match.rank, default=None)
