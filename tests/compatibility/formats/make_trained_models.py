"""Write models of the other recipe families, trained on generated images, each with a mated probe.

    python -m tests.compatibility.formats.make_trained_models OUTPUT_DIRECTORY

It calls the `trainer` command beside the running interpreter, so any release can write its own fixtures.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2

from tests.backbone import write_backbone
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.ears import View, render_ear
from trainer.synthetic.irises import render_eye

ENROLLED_IDENTITY = 5


def render_cropped_ear(identity, shot):
    return render_ear(
        identity, view=View(height_fraction=0.95, tilt_degrees=shot / 4), shape=(48, 24 + identity)
    )


def export_model(output_path, render_image, identities, probe_shot, *options):
    with tempfile.TemporaryDirectory() as directory:
        write_dataset(Path(directory), render_image, identities, 2)
        trainer = Path(sys.executable).with_name("trainer")
        subprocess.run([trainer, "export", directory, "--enrol", "--out", output_path, *options], check=True)
    probe_path = output_path.with_name(f"synthetic-{output_path.stem}.png")
    cv2.imwrite(probe_path, render_image(ENROLLED_IDENTITY, probe_shot))


def main():
    output_directory = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as directory:
        options = ["--modality=ear", f"--set=backbone={write_backbone(Path(directory))}"]
        render_image = partial(render_ear, shape=(240, 320))
        export_model(output_directory / "ear-maps.model", render_image, [5, 6], 2, *options)
    # The baseline recipes grant only near-identical images, so their probe is an enrolled image.
    options = ["--modality=iris", "--recipe=kpca-svm", "--set=landmarks=16", "--set=components=12"]
    export_model(output_directory / "kpca-svm.model", render_eye, range(10), 0, *options)
    options = ["--modality=ear", "--recipe=cscer-pca", "--set=classes=2", "--set=pixels=400"]
    export_model(output_directory / "cscer-pca.model", render_cropped_ear, range(16), 0, *options)


if __name__ == "__main__":
    main()
