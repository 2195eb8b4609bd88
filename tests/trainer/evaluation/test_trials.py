from pathlib import Path

import numpy as np
import pytest

from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS, read_model
from device.recognition.recogniser import Recogniser
from tests.support import ADA, BOB, CY, get_iris_samples
from trainer.evaluation.error_rates import IdentificationCalculator
from trainer.evaluation.trials import Probe, TrialRunner
from trainer.samples import LabelledSamples

IDENTITIES = {"ada": ADA, "bob": BOB, "cy": CY}
CONTIGUOUS = [(name, shot) for name in IDENTITIES for shot in (0, 1)]
INTERLEAVED = [(name, shot) for shot in (0, 1) for name in IDENTITIES]


class DroppingPreselector:
    """Selects every template except `dropped_templates`."""

    def __init__(self, dropped_templates):
        self.dropped_templates = dropped_templates
        self.rows = []

    def set_template(self, row, template):
        if template not in self.dropped_templates:
            self.rows.append(row)

    def select_rows(self, probe, is_occupied):
        return np.array(self.rows)


@pytest.fixture
def recogniser():
    return Recogniser(read_model(STARTER_PATHS[Modality.IRIS]))


def present_ada(recogniser, references):
    """Enrol each (name, shot) of `references`, and run a trial with another shot of Ada."""
    labelled = LabelledSamples(
        [get_iris_samples(IDENTITIES[name])[shot] for name, shot in references],
        [name for name, _ in references],
        [Path(name, str(shot)) for name, shot in references],
    )
    probe = Probe(Path("ada/2"), "ada", True, get_iris_samples(ADA)[2])
    return TrialRunner(recogniser, labelled).run_trials([probe])[0]


def count_false_negatives(trial):
    return IdentificationCalculator([trial]).compute_rates(1e-4).fnir.count


def test_mated_probe_lost_by_preselection_is_false_negative(recogniser, monkeypatch):
    preselected = present_ada(recogniser, CONTIGUOUS)
    preselector = DroppingPreselector(set(map(recogniser.encode_sample, get_iris_samples(ADA))))
    monkeypatch.setattr(recogniser.matcher, "create_preselector", lambda: preselector)

    dropped = present_ada(recogniser, CONTIGUOUS)

    assert (preselected.rank, count_false_negatives(preselected)) == (1, 0)
    assert (dropped.rank, count_false_negatives(dropped)) == (3, 1)
    assert dropped.search_score < 4 < preselected.search_score
    assert dropped.best_mated == preselected.best_mated  # 1:1 verification has no preselection


def test_trial_does_not_depend_on_order_of_references(recogniser):
    contiguous, interleaved = present_ada(recogniser, CONTIGUOUS), present_ada(recogniser, INTERLEAVED)
    assert (interleaved.rank, interleaved.best_mated.reference_path.parent.name) == (1, "ada")
    assert interleaved.best_mated == contiguous.best_mated
    assert interleaved.best_non_mated == contiguous.best_non_mated
    assert interleaved.non_mated_scores.tolist() == contiguous.non_mated_scores.tolist()
    assert len(interleaved.non_mated_scores) == 2


def test_mated_probe_without_usable_reference_is_false_negative(recogniser):
    trial = present_ada(recogniser, [("bob", 0), ("cy", 0)])
    assert (trial.rank, trial.best_mated, count_false_negatives(trial)) == (np.inf, None, 1)
    assert len(trial.non_mated_scores) == 2
