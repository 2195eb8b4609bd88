"""A gallery that confirms its best match against the camera's pattern, or withholds it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from device.domain.denial import DenialReason
from device.recognition.arrays import TemplateArray
from device.recognition.components import FrameGeometry, stack_templates
from device.recognition.gallery import Gallery, Match
from device.recognition.pattern_guard.format_1 import Format1Guard
from device.recognition.pattern_guard.overlap import (
    has_shared_pattern,
    is_copy,
    is_displaced,
    measure_camera_correlation,
    measure_displacement,
)
from device.recognition.pattern_guard.subtraction import PatternMap, subtract_overlap
from device.recognition.recogniser import Recogniser
from device.recognition.sample import Sample, SampleReader, VideoReader

# These were set on the tuning people under simulated faults; benchmarks/camera_patterns.py measures them.
MAX_CLEAN_CORRELATION = 0.12  # a camera correlation that unrelated samples seldom exceed
# A subtraction is inexact, so its score is lowered too: if made from the reference, and from both samples.
MARGINS_PER_CORRELATION = (3.0, 8.0)
MIN_COINCIDENT_CORRELATION = 0.8  # so little remains after the subtraction that it rules nobody out
REVIEWED_SCORE_RANGE = 3.3  # below the threshold, where a pattern may be hiding a member
ALWAYS_REVIEWED_TEMPLATE_COUNT = 15  # so small a gallery seldom scores in that range by a pattern alone
MAX_MAP_PERSON_COUNT, MAX_REFERENCES_PER_PERSON = 16, 3
RESCORED_PERSON_COUNT = 3
CACHED_PERSON_COUNT = 100

# These were set on a few false accepts behind a simulated fingerprint, among all people of the sets.
MIN_RIDGE_PATTERN = 4  # percent of the probe's power; the band filter acts above it
MIN_RIDGE_CORRELATION, RIDGE_MARGIN_PER_CORRELATION = 0.05, 15.0
RIDGE_MARGIN_LIMIT, RIDGE_MARGIN_LIMIT_PER_PERCENT = 2.0, 0.1


class _Score(NamedTuple):
    confirmed: float  # enough to grant access
    possible: float  # enough to refuse a second enrolment


def create_gallery(recogniser: Recogniser, read_samples: SampleReader) -> Gallery:
    """`read_samples` returns a person's samples, in the order of their templates."""
    geometry = recogniser.preprocessor.geometry
    return GuardedGallery(recogniser, geometry, read_samples) if geometry else Gallery(recogniser)


class GuardedGallery(Gallery):
    def __init__(self, recogniser: Recogniser, geometry: FrameGeometry, read_samples: SampleReader) -> None:
        super().__init__(recogniser)
        self._geometry = geometry

        @lru_cache(CACHED_PERSON_COUNT)  # an attempt compares one person in many frames
        def read_located_samples(name: str) -> list[Sample]:
            """Drop the outlines that give no position."""
            return [
                each if geometry.has_position(each) else replace(each, outlines={})
                for each in read_samples(name)
            ]

        self._read_samples = read_located_samples
        self._format_1_guard = Format1Guard(self._read_samples, geometry.unlocated_margin_scale)

    def add_templates(self, name: str, templates: Sequence[bytes]) -> None:
        super().add_templates(name, templates)
        self._clear_caches()

    def remove_templates(self, name: str) -> None:
        super().remove_templates(name)
        self._clear_caches()

    def review_match(self, sample: Sample, probe: Any, match: Match, read_video: VideoReader) -> Match:
        if (
            match.score < match.threshold - REVIEWED_SCORE_RANGE
            and len(self) > ALWAYS_REVIEWED_TEMPLATE_COUNT
        ):
            return match
        references = self._read_samples(match.candidate)
        scores = match.candidate_list.get_reference_scores(match.candidate)
        indices = [
            index
            for index, score in scores.items()
            if score >= min(match.score, match.threshold) and references[index].outlines and sample.outlines
        ]
        if not indices:
            return self._format_1_guard.review_match(self, probe, match)
        # The reference that is farthest from the probe's position seldom needs the slower steps.
        index = max(indices, key=lambda each: measure_displacement(sample, references[each]))
        correlation = measure_camera_correlation(self._geometry, sample, references[index])
        ridge_margin = self._compute_ridge_margin(sample, references)
        if correlation <= MAX_CLEAN_CORRELATION and not ridge_margin:
            return match
        if match.is_match:
            score = self._discount_score(sample, probe, references[index], scores[index], correlation)
            confirmed = min(score.confirmed, scores[index] - ridge_margin)
            if confirmed >= match.threshold:
                return replace(match, score=confirmed)
        return self._search_without_pattern(sample, match, read_video())

    def _clear_caches(self) -> None:
        self._read_samples.cache_clear()
        self._format_1_guard.forget_survey()

    def _search_without_pattern(self, sample: Sample, match: Match, video: Sequence[Sample]) -> Match:
        """Subtract the pattern that the references and the eye's movement show, and identify again."""
        names = [*match.candidate_list.rank_names(), *self.list_names()[-MAX_MAP_PERSON_COUNT:]]
        names = list(dict.fromkeys(names))[:MAX_MAP_PERSON_COUNT]
        samples = {name: self._read_newest(name) for name in names}
        pattern = PatternMap(self._geometry, sample, samples, video)
        probe = self.recogniser.matcher.extract_features(pattern.subtract_from(sample, match.candidate))
        names = (self.search_templates(probe, match.threshold) or match).candidate_list.rank_names()
        names = list(dict.fromkeys([match.candidate, *names]))[:RESCORED_PERSON_COUNT]
        scores = [(score, name) for name in names for score in self._rescore_person(sample, name, pattern)]
        best_score, best_name = max(scores)
        is_match = best_score.confirmed >= match.threshold
        pairs = [(sample, each[-1]) for name, each in samples.items() if each and name != best_name]
        pairs += [(sample, each) for each in samples.get(best_name, ()) if is_displaced(sample, each)]
        has_pattern = (match.is_match and not is_match) or has_shared_pattern(self._geometry, pairs)
        return replace(
            match,
            candidate=best_name,
            score=max(best_score.confirmed, 0),
            guard_reason=DenialReason.CAMERA_PATTERN if has_pattern else None,
            is_undecided=not is_match and any(score.possible >= match.threshold for score, _ in scores),
        )

    def _rescore_person(self, sample: Sample, name: str, pattern: PatternMap) -> Iterator[_Score]:
        sample = pattern.subtract_from(sample, name)
        probe = self.recogniser.matcher.extract_features(sample)
        references = self._read_samples(name)
        ranked = [references[index] for index in np.argsort(-self.verify_probe(probe, [name]))]
        located = [each for each in ranked if each.outlines][:MAX_REFERENCES_PER_PERSON]
        cleaned = [pattern.subtract_from(stored, name) for stored in located]
        ridge_margin = self._compute_ridge_margin(sample, cleaned)
        for reference in cleaned:
            score = self._compare_templates(
                probe, stack_templates([self.recogniser.encode_sample(reference)])
            )
            correlation = measure_camera_correlation(self._geometry, sample, reference)
            confirmed, possible = self._discount_score(sample, probe, reference, score, correlation)
            yield _Score(min(confirmed, score - ridge_margin), possible)

    def _compute_ridge_margin(self, sample: Sample, references: Sequence[Sample]) -> float:
        """Return how much a pattern that shows against one reference lowers the score against each.

        What the band filter leaves of curved ridges, such as a fingerprint's, resembles itself at another
        position. So it can match a reference with which its camera correlation is low.
        """
        if (pattern := sample.measures.get("periodic_pattern", 0)) <= MIN_RIDGE_PATTERN:
            return 0.0
        located = (reference for reference in references if reference.outlines)
        nearest = sorted(located, key=partial(measure_displacement, sample))[:MAX_REFERENCES_PER_PERSON]
        correlation = max(
            (measure_camera_correlation(self._geometry, sample, each) for each in nearest), default=0
        )
        margin = RIDGE_MARGIN_PER_CORRELATION * max(correlation - MIN_RIDGE_CORRELATION, 0)
        # Limited, as a member at a reference's position correlates too, and eyelashes count as bands.
        return min(margin, RIDGE_MARGIN_LIMIT + RIDGE_MARGIN_LIMIT_PER_PERCENT * pattern)

    def _discount_score(
        self, sample: Sample, probe: Any, reference: Sample, score: float, correlation: float
    ) -> _Score:
        """Return what remains of `score` without the texture that is at the same pixels of the frame."""
        if correlation >= MIN_COINCIDENT_CORRELATION and is_copy(sample, reference):  # nothing would remain
            return _Score(score, score)
        if correlation <= MAX_CLEAN_CORRELATION:
            return _Score(score - MARGINS_PER_CORRELATION[1] * max(correlation, 0), score)
        cleaned_reference = subtract_overlap(self._geometry, reference, sample)
        cleaned_probe = self.recogniser.matcher.extract_features(
            subtract_overlap(self._geometry, sample, reference)
        )
        templates = stack_templates([self.recogniser.encode_sample(cleaned_reference)])
        scores = [self._compare_templates(each, templates) for each in (probe, cleaned_probe)]
        excess = correlation + (self._geometry.subtraction_margin_scale - 1) * (
            correlation - MAX_CLEAN_CORRELATION
        )
        confirmed = min(
            each - margin * excess for each, margin in zip(scores, MARGINS_PER_CORRELATION, strict=True)
        )
        possible = score if correlation >= MIN_COINCIDENT_CORRELATION else min(score, scores[0])
        return _Score(min(score, confirmed), possible)

    def _compare_templates(self, probe: Any, templates: TemplateArray) -> float:
        return float(
            self.recogniser.compare_templates(self._normalise_probe(probe), templates, [""]).values[0]
        )

    def _read_newest(self, name: str) -> Sequence[Sample]:
        return [sample for sample in self._read_samples(name) if sample.outlines][-MAX_REFERENCES_PER_PERSON:]
