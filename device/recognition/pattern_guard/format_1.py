"""The guard for references that were stored in format 1, without their position in the frame.

A pattern makes an impostor match only the references that were enrolled at the impostor's position, while a
member matches most of them. It also makes the references of different people match one another.
"""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from device.domain.denial import DenialReason
from device.recognition.calibration import compute_threshold
from device.recognition.gallery import Gallery, Match
from device.recognition.sample import SampleReader

# A person's best, second or third best reference must exceed the threshold by its margin. The margins were
# set on the tuning people, whose impostors scored up to 25 on one reference under simulated faults.
type Margins = tuple[float, float, float]
CLEAN_MARGINS: Margins = (4, 0, 0)
UNKNOWN_MARGINS: Margins = (22, 10, 2)  # the gallery is too small for a survey
PATTERN_MARGINS: Margins = (30, 30, 30)
# References from one position confirm an impostor together, but match one another far better than that.
MIN_RELATIVE_SCORE = 0.35

MIN_SURVEY_COUNT, MAX_SURVEY_COUNT = 45, 90  # references, each searched for among the other people's
SURVEY_FPIR = 0.1  # by the union bound; the rate on a clean camera is several times lower
MIN_PATTERN_MATCH_COUNT = 4


class Format1Guard:
    def __init__(self, read_samples: SampleReader, margin_scale: float) -> None:
        self._read_samples, self._margin_scale = read_samples, margin_scale
        self._margins: Margins | None = None

    def forget_survey(self) -> None:
        self._margins = None

    def review_match(self, gallery: Gallery, probe: Any, match: Match) -> Match:
        """Withhold `match` unless enough of its candidate's references confirm it."""
        if not match.is_match or match.score - self._margin_scale * PATTERN_MARGINS[0] >= match.threshold:
            return match
        self._margins = self._margins or self._survey_gallery(gallery)
        margins = [self._margin_scale * margin for margin in self._margins]
        if match.score - margins[0] >= match.threshold:
            return match
        scores = self._list_confirming_scores(gallery, probe, match.candidate)
        score = max(each - margin for each, margin in zip(scores, margins, strict=False))
        if score >= match.threshold:
            return match
        return replace(
            match, score=max(score, 0), guard_reason=DenialReason.UNCONFIRMED_REFERENCES, is_undecided=True
        )

    def _list_confirming_scores(self, gallery: Gallery, probe: Any, name: str) -> list[float]:
        """Return the probe's score on its best reference, then on those that confirm it, descending."""
        scores = gallery.verify_probe(probe, [name])
        best_index, *other_indices = np.argsort(-scores).tolist()
        best_reference = gallery.recogniser.matcher.extract_features(self._read_samples(name)[best_index])
        is_confirming = scores >= MIN_RELATIVE_SCORE * gallery.verify_probe(best_reference, [name])
        return [float(scores[index]) for index in [best_index, *filter(is_confirming.item, other_indices)]]

    def _survey_gallery(self, gallery: Gallery) -> Margins:
        threshold = compute_threshold(SURVEY_FPIR, len(gallery))
        references = (
            (name, sample)
            for name in gallery.list_names()
            for sample in islice((each for each in self._read_samples(name) if not each.outlines), 3)
        )
        search_count = match_count = 0
        for name, sample in islice(references, MAX_SURVEY_COUNT):
            probe = gallery.recogniser.matcher.extract_features(sample)
            if match := gallery.search_templates(probe, threshold, excluded_name=name):
                search_count += 1
                match_count += match.is_match
        if match_count >= max(MIN_PATTERN_MATCH_COUNT, SURVEY_FPIR * search_count):
            return PATTERN_MARGINS
        return CLEAN_MARGINS if search_count >= MIN_SURVEY_COUNT else UNKNOWN_MARGINS
