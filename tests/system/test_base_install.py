"""The base package, installed away from the checkout, works without anything of the trainer's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ADA, IMPOSTOR, save_eye

CHECKOUT = Path(__file__).parents[2]


def run_command(*arguments, directory):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = subprocess.run(arguments, cwd=directory, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def build_wheel(directory):
    run_command(sys.executable, "-m", "build", "--outdir", directory / "dist", CHECKOUT, directory=directory)
    return next(directory.glob("dist/*.whl"))


def get_git_url(directory):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [build_wheel, get_git_url])
def test_base_package_enrols_and_identifies_without_scikit_learn(tmp_path, source):
    run_command(sys.executable, "-m", "venv", "venv", directory=tmp_path)
    pip, device = tmp_path / "venv/bin/pip", [tmp_path / "venv/bin/device", "--state", "state"]
    run_command(pip, "install", "--no-compile", source(tmp_path), directory=tmp_path)
    installed = {
        package["name"]
        for package in json.loads(run_command(pip, "list", "--format=json", directory=tmp_path))
    }
    assert "earis" in installed
    assert not installed & {"nats-py", "scikit-learn", "scipy", "onnx"}

    *known, probe = [save_eye(tmp_path / f"ada-{shot}.png", ADA, shot) for shot in range(4)]
    impostor = save_eye(tmp_path / "impostor.png", IMPOSTOR, 0)
    run_command(*device, "enrol", "Ada", *known, directory=tmp_path)
    answers = map(
        json.loads,
        run_command(*device, "identify", "--json", probe, impostor, directory=tmp_path).splitlines(),
    )
    assert [(answer["decision"], answer["person"]) for answer in answers] == [
        ("granted", "Ada"),
        ("denied", None),
    ]
