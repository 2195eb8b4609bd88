import subprocess
import sys
from importlib.metadata import version

from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS
from tests.trainer.support import run_trainer
from trainer.recipes import RECIPES


def run_main(*arguments):
    command = [sys.executable, "-c", "from trainer.cli import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_version_option_prints_package_version():
    assert run_trainer("--version") == f"earis {version('earis')}\n"


def test_recipes_lists_each_recipe_with_its_parameters():
    text = run_trainer("recipes")
    assert all(f"  {recipe.name} " in text for recipe in RECIPES)
    assert "d=5" in text
    assert text.count("(default)") == 2


def test_error_line_escapes_control_characters(tmp_path):
    result = run_main(
        "score", STARTER_PATHS[Modality.IRIS], tmp_path / "\x1b[2J\n", "--out", tmp_path / "scores.csv"
    )
    assert (result.returncode, result.stderr) == (
        1,
        f"trainer: {tmp_path}/\\x1b[2J\\n: No such file or directory\n",
    )


def test_log_escapes_control_characters(tmp_path):
    (tmp_path / "\x1b[2J").mkdir()
    (tmp_path / "\x1b[2J" / "0.png").write_bytes(b"truncated")
    result = run_main("score", STARTER_PATHS[Modality.IRIS], tmp_path, "--out", tmp_path / "scores.csv")
    assert result.stderr.startswith(f"no scores for {tmp_path}/\\x1b[2J/0.png: ")
