"""The enrolled templates in memory, with 1:N identification and 1:1 verification."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from device.domain.denial import DenialReason
from device.domain.errors import ModelError
from device.recognition.arrays import FloatArray, IndexArray
from device.recognition.calibration import compute_threshold
from device.recognition.recogniser import Recogniser, Scores
from device.recognition.sample import Sample, VideoReader

MAX_COHORT_PERSON_COUNT = 50


class CandidateList(NamedTuple):
    """The owner and the score of each template that passed preselection."""

    names: list[str]
    scores: Scores
    reference_indices: IndexArray  # of each template among its owner's

    def rank_names(self) -> list[str]:
        """Return each name once, in descending order of its best score."""
        return list(
            dict.fromkeys(self.names[index] for index in np.argsort(-self.scores.values, kind="stable"))
        )

    def select_best(self, threshold: float) -> "Match":
        values, is_svm_score = self.scores
        index = int(np.lexsort((is_svm_score, values))[-1])
        stage: Literal["distance", "svm"] = "svm" if is_svm_score[index] else "distance"
        return Match(self.names[index], float(values[index]), threshold, stage, self)

    def get_reference_scores(self, name: str) -> dict[int, float]:
        """Return the scores of the listed templates of `name`, by their index among that person's."""
        rows = zip(self.names, self.reference_indices.tolist(), self.scores.values.tolist(), strict=True)
        return {index: score for owner, index, score in rows if owner == name}


@dataclass(frozen=True)
class Match:
    """The highest-scoring enrolled person, who is only a candidate unless `is_match`."""

    candidate: str
    score: float
    threshold: float
    stage: Literal["distance", "svm"]
    candidate_list: CandidateList = field(compare=False, repr=False)
    # These two are set by the `pattern_guard`.
    guard_reason: DenialReason | None = None  # it can accompany a match, if the pattern could be subtracted
    is_undecided: bool = False  # no match, but neither can one be ruled out

    @property
    def is_match(self) -> bool:
        return self.score >= self.threshold

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Order the results for several samples, so that a higher non-match does not hide a guard_reason."""
        return self.is_match, not self.is_match and self.guard_reason is not None, self.score


class Gallery:
    """People's templates under one model. Adding or removing a person touches only that person's rows."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser = recogniser
        self._templates = np.zeros((0, recogniser.matcher.template_bytes), np.uint8)
        self._is_occupied = np.zeros(0, bool)
        self._names = np.zeros(0, object)
        self._reference_indices = np.zeros(0, np.intp)
        self._rows_by_name: dict[str, list[int]] = {}
        self._free_rows: list[int] = []
        self._preselector = recogniser.matcher.create_preselector()

    def __len__(self) -> int:
        """Return the number of templates."""
        return len(self._templates) - len(self._free_rows)

    def list_names(self) -> list[str]:
        return list(self._rows_by_name)

    def add_templates(self, name: str, templates: Sequence[bytes]) -> None:
        expected_bytes = self._templates.shape[1]
        if any(len(template) != expected_bytes for template in templates):
            raise ModelError(
                f"the templates of {name} belong to another model: expected {expected_bytes} bytes each"
            )
        for template in templates:
            if not self._free_rows:
                self._grow_arrays()
            row = self._free_rows.pop()
            self._set_row(row, name, template)
            rows = self._rows_by_name.setdefault(name, [])
            self._reference_indices[row] = len(rows)
            rows.append(row)

    def remove_templates(self, name: str) -> None:
        for row in self._rows_by_name.pop(name, []):
            self._set_row(row, None, bytes(self._templates.shape[1]))
            self._free_rows.append(row)

    def identify_sample(
        self,
        sample: Sample,
        target_fpir: float | None = None,
        frame_count: int = 1,
        read_video: VideoReader = tuple,
        claimed_name: str | None = None,
    ) -> Match | None:
        probe = self.recogniser.matcher.extract_features(sample)
        return self.identify_probe(sample, probe, target_fpir, frame_count, read_video, claimed_name)

    def identify_probe(
        self,
        sample: Sample,
        probe: Any,
        target_fpir: float | None = None,
        frame_count: int = 1,
        read_video: VideoReader = tuple,
        claimed_name: str | None = None,
    ) -> Match | None:
        """1:N: return the best match for `probe`, the features of `sample`, or None if the gallery is empty.

        The threshold bounds the FPIR of an attempt of `frame_count` frames, each compared with every
        template, by `target_fpir` (the model's if None). With `claimed_name` it is 1:1: only that person's
        templates are compared, and the result is never someone else.
        """
        if claimed_name is not None:
            match = self._compare_claim(probe, claimed_name, target_fpir, frame_count)
            match = match and self.review_match(sample, probe, match, read_video)
            return match if match and match.candidate == claimed_name else None
        match = self.search_templates(probe, self._compute_threshold(target_fpir, len(self) * frame_count))
        return match and self.review_match(sample, probe, match, read_video)

    def review_match(self, sample: Sample, probe: Any, match: Match, read_video: VideoReader) -> Match:
        """A subclass may withhold `match`, or replace it."""
        return match

    def search_templates(
        self, probe: Any, threshold: float, excluded_name: str | None = None
    ) -> Match | None:
        is_searched = self._is_occupied
        if excluded_name is not None:
            is_searched = is_searched.copy()
            is_searched[self._rows_by_name[excluded_name]] = False
        rows = (
            self._preselector.select_rows(probe, is_searched)
            if self._preselector
            else np.flatnonzero(is_searched)
        )
        if not len(rows):
            return None
        names = self._names[rows].tolist()
        scores = self.recogniser.search_templates(probe, self._templates[rows], names, threshold)
        return CandidateList(names, scores, self._reference_indices[rows]).select_best(threshold)

    def verify_probe(self, probe: Any, names: Iterable[str]) -> FloatArray:
        """1:1: score each template of each of `names`, in the order added, as if it alone were enrolled."""
        rows = [row for name in names for row in self._rows_by_name[name]]
        owners = self._names[rows].tolist()
        return self.recogniser.compare_templates(probe, self._templates[rows], owners).values

    def _compare_claim(
        self, probe: Any, name: str, target_fpir: float | None, frame_count: int
    ) -> Match | None:
        if not (rows := self._rows_by_name.get(name)):
            return None
        names = [name] * len(rows)
        scores = self.recogniser.compare_templates(self._normalise_probe(probe), self._templates[rows], names)
        threshold = self._compute_threshold(target_fpir, len(rows) * frame_count)
        return CandidateList(names, scores, self._reference_indices[rows]).select_best(threshold)

    def _normalise_probe(self, probe: Any) -> Any:
        """For a 1:1 comparison that can grant access: apply the normalisation that a search would."""
        names = list(islice(self._rows_by_name, MAX_COHORT_PERSON_COUNT))
        templates = self._templates[[self._rows_by_name[name][-1] for name in names]]
        return self.recogniser.matcher.apply_cohort_normalisation(probe, templates, names)

    def _compute_threshold(self, target_fpir: float | None, comparison_count: int) -> float:
        if target_fpir is None:
            target_fpir = self.recogniser.model.calibration.target_fpir
        return compute_threshold(target_fpir, comparison_count)

    def _set_row(self, row: int, name: str | None, template: bytes) -> None:
        self._templates[row] = np.frombuffer(template, np.uint8)
        self._names[row] = name
        self._is_occupied[row] = name is not None
        if self._preselector:
            self._preselector.set_template(row, template)

    def _grow_arrays(self) -> None:
        row_count = len(self._templates)
        added_count = max(row_count // 4, 16)
        # Resized in place: a copy would double a large gallery's memory. No view of it outlives a call.
        self._templates.resize((row_count + added_count, self._templates.shape[1]), refcheck=False)
        self._is_occupied = np.pad(self._is_occupied, (0, added_count))
        self._names = np.pad(self._names, (0, added_count))
        self._reference_indices = np.pad(self._reference_indices, (0, added_count))
        self._free_rows = list(reversed(range(row_count, row_count + added_count)))
