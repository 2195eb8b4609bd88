"""Write a site's `ear-texture` model, fitted on generated images, with a mated probe.

    python -m tests.compatibility.formats.make_ear_model OUTPUT_DIRECTORY

It calls the trainer in this process, to fit fewer axes than an export does: those would add 3 MB.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2

from device.domain.modality import Modality
from device.recognition.dataset import read_dataset
from trainer.recipes import find_recipe
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.ears import render_ear
from trainer.training import train_model

RECIPE_NAME = "2dpca-isd"
IDENTITIES, SHOT_COUNT = [5, 6], 2


def main():
    output_directory, render_image = Path(sys.argv[1]), partial(render_ear, shape=(240, 320))
    with tempfile.TemporaryDirectory() as directory, patch("trainer.ear.subspace.NUISANCE_AXIS_COUNT", 32):
        write_dataset(Path(directory), render_image, IDENTITIES, SHOT_COUNT)
        model = train_model(read_dataset(Path(directory)), find_recipe(Modality.EAR, RECIPE_NAME), enrol=True)
    (output_directory / f"{RECIPE_NAME}.model").write_bytes(model.to_bytes())
    cv2.imwrite(output_directory / f"synthetic-{RECIPE_NAME}.png", render_image(IDENTITIES[0], SHOT_COUNT))


if __name__ == "__main__":
    main()
