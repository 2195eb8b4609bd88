"""Fitting the starter models on generated images: `python -m trainer.starter [iris] [ear]`."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from device.domain.modality import Modality
from device.recognition.dataset import read_dataset
from device.recognition.model import STARTER_PATHS, Model
from trainer.recipes.ear import TwoDPcaIsd
from trainer.recipes.iris import PatchIca
from trainer.samples import PreprocessedDataset
from trainer.splits import HoldOutSplit
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.irises import render_eye
from trainer.training import train_model

IRIS_IDENTITIES = range(1000, 1300)  # the demo and the tests use lower ones
SHOT_COUNT = 4
DEGRADATION = 0.8
EAR_PERSON_COUNT = 160


def fit_iris_model() -> Model:
    with tempfile.TemporaryDirectory() as temporary_directory:
        render_image = partial(render_eye, degradation=DEGRADATION)
        dataset_directory = write_dataset(
            Path(temporary_directory), render_image, IRIS_IDENTITIES, SHOT_COUNT
        )
        return train_model(read_dataset(dataset_directory), PatchIca())


def fit_ear_model() -> Model:
    recipe = TwoDPcaIsd(bits=2)
    generated = recipe.generate_samples(EAR_PERSON_COUNT)
    dataset = {name: each.paths for name, each in generated.group_by_identity().items()}
    return train_model(
        dataset, recipe, HoldOutSplit(), preprocess=lambda *_: PreprocessedDataset(generated, {})
    )


def fit_starter_model(modality: Modality) -> Model:
    model = fit_iris_model() if modality is Modality.IRIS else fit_ear_model()
    basis = f"{model.calibration.basis}, all synthetic"
    return replace(model, calibration=replace(model.calibration, basis=basis))


if __name__ == "__main__":
    for modality in map(Modality, sys.argv[1:] or Modality):
        STARTER_PATHS[modality].write_bytes(fit_starter_model(modality).to_bytes())
        print(f"wrote {STARTER_PATHS[modality]}")
