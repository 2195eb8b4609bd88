"""The installer's locked aarch64 wheels, under QEMU as a Pi 4's processor, decide as the host does."""

import json
import os
import shutil
import sys

import pytest

from tests.backbone import write_backbone
from tests.system.support import CHECKOUT, DEVICE, get_debian_root, get_locked_wheels, run_command
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.datasets import write_dataset
from trainer.synthetic.ears import render_ear
from trainer.synthetic.irises import render_eye

MEMBERS, IMPOSTORS = range(100, 104), range(104, 107)
TRAINER = [sys.executable, "-c", "from trainer.cli import main; main()"]


@pytest.fixture(scope="module")
def emulated_python(tmp_path_factory):
    qemu = get_debian_root("--variant=extract", "--include=qemu-user")
    merge_usr = '--extract-hook=ln --symbolic --force --no-dereference usr/lib "$1/lib"'
    root = get_debian_root("--variant=extract", "--arch=arm64", "--include=python3,libstdc++6", merge_usr)
    site = tmp_path_factory.mktemp("site")
    for wheel in get_locked_wheels("aarch64").iterdir():
        shutil.unpack_archive(wheel, site, "zip")
    return [
        *("env", "-i", f"PYTHONPATH={CHECKOUT}{os.pathsep}{site}", "OPENBLAS_NUM_THREADS=1"),
        *(qemu / "usr/bin/qemu-aarch64", "-cpu", "cortex-a72", "-L", root, root / "usr/bin/python3"),
    ]


def train_ear_model(directory):
    dataset, backbone = (
        write_dataset(directory / "training", render_ear, range(18), 3),
        directory / "backbone",
    )
    settings = ["--set", f"backbone={write_backbone(backbone)}"]
    run_command(*TRAINER, "export", dataset, "--modality", "ear", *settings, "--out", directory / "ear.model")
    return directory / "ear.model"


def identify_images(device, state, images):
    lines = run_command(
        *device, "--state", state, "identify", "--json", *images, check=False
    ).stdout.splitlines()
    return [json.loads(line) for line in lines]


def list_decisions(results):
    return [(result["image"], result["decision"], result["person"]) for result in results]


def test_emulator_reports_aarch64(emulated_python):
    assert (
        run_command(*emulated_python, "-c", "import platform; print(platform.machine())").stdout
        == "aarch64\n"
    )


@pytest.mark.parametrize(
    ("modality", "render"), [("iris", render_eye), ("ear", render_ear)], ids=["iris", "ear"]
)
def test_aarch64_enrols_and_decides_as_the_host_does(emulated_python, tmp_path, modality, render):
    arm = [*emulated_python, *DEVICE[1:]]
    members = write_dataset(tmp_path / "members", render, MEMBERS, 3)
    write_dataset(
        tmp_path / "probes/people",
        lambda identity, shot: render(identity, shot + 3),
        [*MEMBERS, *IMPOSTORS],
        2,
    )
    write_dataset(tmp_path / "probes/nobody", lambda _, shot: render_clutter(shot), [0], 5)
    probes = sorted(tmp_path.glob("probes/*/*/*.png"))
    model = train_ear_model(tmp_path) if modality == "ear" else None
    for device, state in [(DEVICE, tmp_path / "host"), (arm, tmp_path / "arm")]:
        if model:
            run_command(*device, "--state", state, "install", model)
        run_command(*device, "--state", state, "enrol", "--from", members, "--modality", modality)

    expected = identify_images(DEVICE, tmp_path / "host", probes)
    assert {result["decision"] for result in expected} == {"granted", "denied", "retake"}
    on_arm = identify_images(arm, tmp_path / "arm", probes)
    assert list_decisions(on_arm) == list_decisions(expected)
    assert list_decisions(identify_images(DEVICE, tmp_path / "arm", probes)) == list_decisions(
        expected
    )  # portable templates
