from pathlib import Path

import numpy as np
import pytest

from trainer.evaluation.bootstrap import SubjectBootstrap, compare_systems
from trainer.evaluation.comparisons import collect_pair_comparisons
from trainer.evaluation.runs import SystemRun
from trainer.evaluation.summary import summarise_run

PERSON_COUNT = 20
DATASET = {
    f"{person:02}-{side}": [Path(f"{person}/{side}{shot}") for shot in range(3)]
    for person in range(PERSON_COUNT)
    for side in "LR"
}
PROBES, REFERENCES = np.triu_indices(6 * PERSON_COUNT, 1)
IS_MATED = PROBES // 3 == REFERENCES // 3
NOISE = np.random.default_rng(0).normal(size=len(PROBES))


def resample_scores(scores):
    comparisons = collect_pair_comparisons(DATASET, PROBES, REFERENCES, scores)
    result = summarise_run(SystemRun("", None, [], {}), comparisons, [], Path())
    return SubjectBootstrap(DATASET, seed=0).resample_error_rates(result, comparisons, [])


def test_replicates_equal_those_of_explicitly_repeated_people():
    scores = NOISE + 2.5 * IS_MATED
    replicates = resample_scores(scores)["GFRR at FMR 1%"].replicates[:30]
    expected = []
    for counts in np.random.default_rng(0).multinomial(PERSON_COUNT, [1 / PERSON_COUNT] * PERSON_COUNT, 30):
        a, b = PROBES // 6, REFERENCES // 6
        repeats = np.where(a == b, counts[a], counts[a] * counts[b])
        non_mated = np.sort(np.repeat(scores[~IS_MATED], repeats[~IS_MATED]))[::-1]
        expected.append(
            np.mean(np.repeat(scores[IS_MATED], repeats[IS_MATED]) <= non_mated[len(non_mated) // 100])
        )
    assert replicates == pytest.approx(expected, abs=0.02)
    assert np.std(expected) > 0.04


@pytest.mark.parametrize(("person_count", "is_significant"), [(1, False), (10, True)])
def test_errors_of_one_person_are_not_significant_however_many(person_count, is_significant):
    scores = NOISE + 20 * IS_MATED
    mated_rows = np.flatnonzero(IS_MATED)
    degraded = scores.copy()
    degraded[mated_rows[:6] if person_count == 1 else mated_rows[::6][:person_count]] = -20
    differences = compare_systems([("a", resample_scores(scores)), ("b", resample_scores(degraded))])
    difference = next(each for each in differences if each.metric == "GFRR at FMR 1%")
    assert difference.difference <= -0.05
    assert (difference.p_value < 0.05, difference.upper_bound < 0) == (is_significant, is_significant)
