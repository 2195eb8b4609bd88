import re
from pathlib import Path

import numpy as np
import pytest

from device.api import Earis, EarisError, load_image
from tests.support import ADA, IMPOSTOR, build_negated_model, get_eye_image, save_eye

PAGE = Path(__file__).parents[1] / "docs" / "api.md"


def test_documented_examples_print_the_documented_output(tmp_path, monkeypatch, capsys):
    for shot in range(1, 5):
        save_eye(tmp_path / f"ada/{shot}.png", ADA, shot)
    save_eye(tmp_path / "stranger.png", IMPOSTOR, 0)
    (tmp_path / "iris.model").write_bytes(build_negated_model().to_bytes())
    monkeypatch.chdir(tmp_path)
    examples = "".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))

    exec(examples, {})

    expected_lines = re.findall(r"print\(.*  # (.*)", examples)
    assert len(expected_lines) == 6
    assert capsys.readouterr().out.splitlines() == expected_lines


def test_colour_frames_are_accepted_and_only_a_grant_is_truthy(tmp_path):
    blank = np.zeros((280, 320), np.uint8)
    with Earis(tmp_path) as earis:
        with pytest.raises(EarisError, match="no image shows a usable iris: no eye"):
            earis.enrol("Ada", [blank])
        earis.enrol("Ada", [blank, np.dstack([get_eye_image(ADA, 0)] * 3)])
        frames = [np.dstack([get_eye_image(ADA, 3)] * 4), get_eye_image(IMPOSTOR, 3), blank]
        assert [bool(earis.identify(frame)) for frame in frames] == [True, False, False]


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda earis, frame: earis.identify(None), "NumPy array, not None"),
        (lambda earis, frame: earis.identify("ada.png"), "load_image"),
        (lambda earis, frame: earis.identify(frame, "face"), "iris, ear or None, not 'face'"),
        (lambda earis, frame: earis.enrol("Ada", [frame, None]), "NumPy array, not None"),
        (lambda earis, frame: earis.enrol("Ada", None), "iterable of frames, not NoneType"),
        (lambda earis, frame: earis.enrol("Ada", np.dstack([frame] * 3)), "not a single frame"),
        (lambda earis, frame: earis.enrol(None, [frame]), "name is a str"),
        (lambda earis, frame: earis.remove(None), "name is a str"),
        (lambda earis, frame: load_image(None), "a str or a Path"),
    ],
)
def test_argument_of_the_wrong_type_is_named(earis, call, expected_message):
    with pytest.raises(EarisError, match=expected_message):
        call(earis, get_eye_image(ADA, 0))
    assert earis.people() == []
