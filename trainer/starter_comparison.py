"""Keeping the starter's matcher where a site's own is no better, as few people calibrate a model poorly."""

import math

import numpy as np
from msgspec.structs import replace

from device.domain.modality import Modality
from device.recognition.arrays import BoolArray, FloatArray
from device.recognition.calibration import Calibration
from device.recognition.components import stack_templates
from device.recognition.model import STARTER_PATHS, ComponentSpec, Model, read_model
from device.recognition.recogniser import Recogniser
from trainer.progress import log
from trainer.samples import LabelledSamples

MAX_SAMPLE_COUNT = 300
WEAK_PAIR_FRACTION = 0.1  # of the mated pairs; the weakest decide the FNMR
MIN_SCORE_RATIO = 1.1  # a smaller gain on a few people may be chance
CHECKED_SCORE = 3.0  # the starter's FMR on the site's camera is checked at 1e-3


def select_better_model(
    model: Model, tested_matcher: ComponentSpec, held_out: LabelledSamples, non_mated_mask: BoolArray
) -> Model:
    """Return `model`, or a copy with the starter's matcher and calibration.

    `tested_matcher` was not fitted on `held_out`, and `non_mated_mask` marks its non-mated pairs once.
    """
    starter = read_model(STARTER_PATHS[model.modality])
    held_out = held_out.select_first(MAX_SAMPLE_COUNT)
    non_mated_mask = non_mated_mask[: len(held_out), : len(held_out)]
    mated_mask = np.triu(held_out.labels[:, None] == held_out.labels, 1)
    if not mated_mask.any():
        return model

    starter_scores = _score_pairs(starter, held_out, mated_mask | non_mated_mask)
    false_match_count = int(np.count_nonzero(starter_scores[non_mated_mask] >= CHECKED_SCORE))
    expected_count = int(non_mated_mask.sum()) * 10**-CHECKED_SCORE
    if false_match_count > expected_count + 3 * math.sqrt(expected_count) + 1:
        log.warning(
            "the starter model is unsafe on this camera, so the site's is kept in any case: "
            "%d non-mated pairs match at an FMR of 1e-3, expected %.1f",
            false_match_count,
            expected_count,
        )
        return model

    starter_score = _average_weakest(starter_scores[mated_mask])
    site_score = _average_weakest(
        _score_pairs(replace(model, matcher=tested_matcher), held_out, mated_mask)[mated_mask]
    )
    if site_score > MIN_SCORE_RATIO * starter_score:
        return model
    reason = (
        f"on held-out people its weakest mated pairs score {starter_score:.1f}, "
        f"and those of a model fitted on this dataset {site_score:.1f}"
    )
    matcher, calibration = read_starter_matcher(model.modality, model.calibration.target_fpir, reason)
    return replace(model, matcher=matcher, calibration=calibration)


def read_starter_matcher(
    modality: Modality, target_fpir: float, reason: str
) -> tuple[ComponentSpec, Calibration]:
    """Return it with its calibration, which gives `reason` for using it."""
    starter = read_model(STARTER_PATHS[modality])
    basis = f"{starter.calibration.basis}. This is the starter model: {reason}"
    return starter.matcher, replace(starter.calibration, target_fpir=target_fpir, basis=basis)


def _score_pairs(model: Model, labelled: LabelledSamples, pair_mask: BoolArray) -> FloatArray:
    """Return a matrix with the 1:1 score of each pair that `pair_mask` marks."""
    recogniser = Recogniser(model)
    probes = [recogniser.matcher.extract_features(sample) for sample in labelled.samples]
    templates = stack_templates([recogniser.matcher.encode_template(probe) for probe in probes])
    scores = np.zeros(pair_mask.shape)
    for row in np.flatnonzero(pair_mask.any(axis=1)):
        columns = np.flatnonzero(pair_mask[row])
        names = [labelled.names[column] for column in columns]
        scores[row, columns] = recogniser.compare_templates(probes[row], templates[columns], names).values
    return scores


def _average_weakest(scores: FloatArray) -> float:
    return float(np.sort(scores)[: math.ceil(WEAK_PAIR_FRACTION * len(scores))].mean())
