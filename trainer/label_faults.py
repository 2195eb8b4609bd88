"""Finding identities and images that are probably mislabelled.

A suspect must score like a mated pair, and also be an outlier among its other near neighbours.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from device.recognition.arrays import BoolArray, FloatArray
from trainer.mixed_identities import find_mixed_identities, format_side_advice
from trainer.progress import log
from trainer.samples import LabelledSamples

# Suspects are excluded from the calibration, so a false alarm lowers the decision threshold. These limits
# were set by hand, on the datasets of benchmarks/planted_faults.py (see docs/evaluation.md).
MIN_IDENTITY_COUNT = 4
MATED_FRACTION = 0.5  # a suspect scores this far from the non-mated median towards the mated median
MIN_TOP_RANK_RATE = 0.85  # of images whose own identity beats the third-best other; below it, no check runs
EXPECTED_FALSE_ALARMS = 0.01  # per clean dataset, if non-mated scores have an exponential tail
MIN_CONFIDENT_RATE = 0.8  # of images that clearly match their own identity, before any is called unmatched
MAX_UNMATCHED_RATE = 0.01  # if more images match no identity, the matcher is at fault and not the labels
SHOWN_MIXED_COUNT = 10

# The median gap between the best and the third-best score in an exponential tail of scale 1.
_MEDIAN_GAP = 1.23


@dataclass(frozen=True)
class LabelFaults:
    duplicate_identities: Sequence[tuple[str, str]] = ()  # two identities that are one person
    mislabelled_images: Sequence[tuple[Path, str | None]] = ()  # each with the identity it matches, if any
    caveats: Sequence[str] = ()  # sentences that say why further faults may exist

    @property
    def is_checked(self) -> bool:
        """False if there is no fault to list, and that is no evidence that the labels are correct."""
        return bool(self.duplicate_identities or self.mislabelled_images or not self.caveats)

    def format_messages(self) -> list[str]:
        return [f"{a} and {b} appear to be the same person" for a, b in self.duplicate_identities] + [
            f"{path} matches {name}, not its labelled identity"
            if name
            else f"{path} matches no identity, including its labelled one"
            for path, name in self.mislabelled_images
        ]

    def mask_suspect_pairs(self, labelled: LabelledSamples) -> BoolArray:
        """Return the symmetric mask of the pairs that may be mated although their labels differ."""
        names = np.array(labelled.names)
        is_suspect = np.zeros((len(names), len(names)), bool)
        for a, b in self.duplicate_identities:
            is_suspect |= np.outer(names == a, names == b)
        for path, name in self.mislabelled_images:
            is_suspect |= np.outer([other == path for other in labelled.paths], (names == name) | (not name))
        return is_suspect | is_suspect.T


def find_label_faults(labelled: LabelledSamples, similarity: FloatArray) -> LabelFaults:
    """Check the labels against `similarity`, the symmetric matrix of any score between all samples.

    The caveats are logged here, so that no command can present an inconclusive check as a clean one.
    """
    faults = _find_suspects(labelled, similarity)
    if mixed := find_mixed_identities(labelled, similarity):
        shown = ", ".join(list(mixed)[:SHOWN_MIXED_COUNT]) + (
            ", ..." if len(mixed) > SHOWN_MIXED_COUNT else ""
        )
        caveat = (
            f"Two different eyes or ears appear to share a label in {len(mixed):,} of "
            f"{len(set(labelled.names)):,} identities ({shown}): {format_side_advice(labelled, mixed)}"
        )
        faults = replace(faults, caveats=[caveat, *faults.caveats])
    for caveat in faults.caveats:
        log.warning("%s", caveat)
    return faults


def _format_caveat(image_count: int, reason: str) -> str:
    return f"The labels of {image_count:,} images could not be verified: {reason}"


def _find_suspects(labelled: LabelledSamples, similarity: FloatArray) -> LabelFaults:
    names, labels = np.unique(labelled.names, return_inverse=True)
    is_valid = np.isfinite(similarity) & ~np.eye(len(labels), dtype=bool)
    is_mated = is_valid & (labels[:, None] == labels)
    is_non_mated = is_valid & ~is_mated
    if len(names) < MIN_IDENTITY_COUNT or not is_mated.any() or not is_non_mated.any():
        reason = f"the check needs {MIN_IDENTITY_COUNT} identities, and one with 2 usable images"
        return LabelFaults(caveats=[_format_caveat(len(labels), reason)])
    centred = np.where(is_valid, similarity - np.median(similarity[is_non_mated]), 0)
    mated_threshold = MATED_FRACTION * np.median(centred[is_mated])

    one_hot = np.eye(len(names))[labels]
    image_counts = one_hot.sum(axis=0)
    mean_scores = centred @ one_hot / np.maximum(image_counts - one_hot, 1)  # (images, identities)
    non_mated_scores = np.where(one_hot == 1, centred.min(), mean_scores)
    mated_scores = np.where(image_counts[labels] > 1, mean_scores[one_hot == 1], np.inf)
    is_top_ranked = mated_scores > _get_third_best(non_mated_scores)
    if (top_rank_rate := np.mean(is_top_ranked[np.isfinite(mated_scores)])) < MIN_TOP_RANK_RATE:
        reason = f"only {top_rank_rate:.0%} rank their own identity among the nearest three"
        return LabelFaults(caveats=[_format_caveat(len(labels), reason)])

    identity_scores = one_hot.T @ non_mated_scores / image_counts[:, None]  # (identities, identities)
    duplicates = _find_duplicate_identities(identity_scores, mated_threshold)
    nearest_rows = np.where(is_valid, similarity, -np.inf).argmax(axis=1)
    mislabelled, limitation = _find_mislabelled_images(
        mated_scores, non_mated_scores, labels[nearest_rows] != labels, mated_threshold
    )
    return LabelFaults(
        [(str(names[a]), str(names[b])) for a, b in duplicates],
        [(labelled.paths[row], None if label is None else str(names[label])) for row, label in mislabelled],
        [_format_caveat(len(labels), limitation)] if limitation else [],
    )


def _find_duplicate_identities(identity_scores: FloatArray, mated_threshold: float) -> list[tuple[int, int]]:
    """Return the pairs of labels that match each other."""
    thresholds = np.maximum(_compute_outlier_thresholds(identity_scores), mated_threshold)
    is_match = identity_scores > thresholds[:, None]
    return [(int(a), int(b)) for a, b in np.argwhere(np.triu(is_match & is_match.T))]


def _find_mislabelled_images(
    mated_scores: FloatArray,
    non_mated_scores: FloatArray,
    is_nearest_non_mated: BoolArray,
    mated_threshold: float,
) -> tuple[list[tuple[int, int | None]], str | None]:
    """Return (row, label) for each image that matches only another identity, and (row, None) if it has none.

    `is_nearest_non_mated` marks the images whose nearest neighbour has a different label. The second
    result is the reason why the images without a match are not listed, if they are not.
    """
    thresholds = np.maximum(_compute_outlier_thresholds(non_mated_scores), mated_threshold)
    best_non_mated = non_mated_scores.max(axis=1)
    has_other_match = best_non_mated > thresholds
    mislabelled_rows = np.flatnonzero(has_other_match & (mated_scores < mated_threshold)).tolist()
    is_unmatched = is_nearest_non_mated & ~has_other_match & (mated_scores <= best_non_mated)
    unmatched_rows = np.flatnonzero(is_unmatched).tolist()
    mislabelled: list[tuple[int, int | None]] = [
        (row, int(non_mated_scores[row].argmax())) for row in mislabelled_rows
    ]
    confident_rate = np.mean((mated_scores > thresholds)[np.isfinite(mated_scores)])
    if confident_rate < MIN_CONFIDENT_RATE:
        return mislabelled, f"only {confident_rate:.0%} clearly match their own identity"
    if len(unmatched_rows) > max(MAX_UNMATCHED_RATE * len(thresholds), 1):
        return mislabelled, f"{len(unmatched_rows):,} match no identity, which may be the matcher's fault"
    return [*mislabelled, *((row, None) for row in unmatched_rows)], None


def _compute_outlier_thresholds(scores: FloatArray) -> FloatArray:
    """Return, for each row, a score that its best non-mated column is unlikely to reach.

    The tail's scale is estimated from all rows, and inflated if there are few.
    """
    third_best = _get_third_best(scores)
    tail_scale = np.median(scores.max(axis=1) - third_best) / _MEDIAN_GAP * (1 + 2 / math.sqrt(len(scores)))
    return np.asarray(third_best + tail_scale * math.log(len(scores) / EXPECTED_FALSE_ALARMS))


def _get_third_best(scores: FloatArray) -> FloatArray:
    """Return each row's third-best score. The second-best would hide one person who has three identities."""
    return np.sort(scores, axis=1)[:, -3]
