"""Open-set identification (1:N): every probe is one attempt of one frame, at the default threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from pathlib import Path

from device.recognition.acquisition import Rejection
from device.recognition.dataset import Dataset
from device.recognition.gallery import Gallery, Match
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample
from harness.galleries import EncodedSample, encode_samples, enrol_members, identify_probes
from harness.terminal import format_rate

# By identity, the samples of each image. A failure to acquire has none.
type FeatureSet = dict[str, list[list[EncodedSample]]]

IDENTIFICATION_HEADER = ("FNIR", "rank-1", "misidentified", "FPIR", "failures to acquire")


@dataclass
class IdentificationCounts:
    """A failure to acquire is a false negative for a member, and a true negative for an impostor."""

    mated_count: int = 0
    false_negative_count: int = 0
    rank_one_count: int = 0
    misidentified_count: int = 0  # members' probes that matched another member
    non_mated_count: int = 0
    false_positive_count: int = 0
    failure_to_acquire_count: int = 0

    def add_mated_search(self, name: str, match: Match | None) -> None:
        is_match, is_rank_one = bool(match and match.is_match), bool(match and match.candidate == name)
        self.mated_count += 1
        self.false_negative_count += not (is_match and is_rank_one)
        self.rank_one_count += is_rank_one
        self.misidentified_count += is_match and not is_rank_one

    def add_non_mated_search(self, match: Match | None) -> None:
        self.non_mated_count += 1
        self.false_positive_count += bool(match and match.is_match)

    def format_cells(self) -> list[str]:
        """Return the cells under IDENTIFICATION_HEADER."""
        return [
            format_rate(self.false_negative_count, self.mated_count),
            f"{self.rank_one_count / self.mated_count:.1%}",
            str(self.misidentified_count),
            format_rate(self.false_positive_count, self.non_mated_count),
            str(self.failure_to_acquire_count),
        ]


def extract_feature_set(
    recogniser: Recogniser, dataset: Dataset, get_samples: Callable[[Path], list[Sample] | Rejection]
) -> FeatureSet:
    return {
        name: [encode_samples(recogniser, get_samples(path)) for path in paths]
        for name, paths in dataset.items()
    }


def build_gallery(recogniser: Recogniser, members: FeatureSet, reference_indices: Sequence[int]) -> Gallery:
    """Enrol each member's images at `reference_indices`."""
    references = {name: [images[index] for index in reference_indices] for name, images in members.items()}
    return enrol_members(recogniser, references)


def count_identification_errors(
    recogniser: Recogniser,
    members: FeatureSet,
    impostors: FeatureSet,
    reference_indices: Sequence[int],
    members_per_gallery: int | None = None,
) -> IdentificationCounts:
    """Search each gallery with its members' other images, and with every image of `impostors`.

    A member with no image after the last of `reference_indices` is left out.
    """
    eligible = {name: images for name, images in members.items() if len(images) > max(reference_indices) + 1}
    counts = IdentificationCounts()

    def search_gallery(gallery: Gallery, image: list[EncodedSample]) -> Match | None:
        counts.failure_to_acquire_count += not image
        return identify_probes(gallery, image)

    for batch in batched(eligible.items(), members_per_gallery or len(eligible), strict=False):
        gallery = build_gallery(recogniser, dict(batch), reference_indices)
        for name, probes in batch:
            for index, probe in enumerate(probes):
                if index not in reference_indices:
                    counts.add_mated_search(name, search_gallery(gallery, probe))
        for probes in impostors.values():
            for probe in probes:
                counts.add_non_mated_search(search_gallery(gallery, probe))
    return counts


def count_claim_errors(
    recogniser: Recogniser, members: FeatureSet, impostors: FeatureSet, reference_count: int, card_count: int
) -> IdentificationCounts:
    """Each member presents their own card, and every impostor each of the first `card_count` members'."""
    gallery, counts = build_gallery(recogniser, members, range(reference_count)), IdentificationCounts()
    for index, (name, images) in enumerate(members.items()):
        for probe in images[reference_count:]:
            counts.add_mated_search(name, identify_probes(gallery, probe, name))
        for probe in chain.from_iterable(impostors.values()) if index < card_count else ():
            counts.add_non_mated_search(identify_probes(gallery, probe, name))
    return counts
