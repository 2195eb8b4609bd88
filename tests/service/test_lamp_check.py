"""`device check` measures the side lamps, through a camera with a tone curve and automatic exposure."""

import numpy as np
import pytest

from device.recognition.ear.preprocessor import EarPreprocessor
from device.recognition.model import ComponentSpec
from device.recognition.sample import Outline
from device.service import diagnostics
from device.service.camera_access.protocol import LampFrames
from device.service.lamp_check import CAMERA_GAMMA, describe_lamp
from trainer.synthetic.ears import render_ear

EXPOSURE_DELAY_FRAME_COUNT = 3


@pytest.fixture
def ear_service(threaded_service, monkeypatch):
    def check_model(*_):
        yield from ()
        return diagnostics._Recognition(EarPreprocessor(ComponentSpec("ear")))

    monkeypatch.setattr(diagnostics, "_check_model", check_model)
    threaded_service.write_config('[recognition]\npolicy = "ear"')
    return threaded_service


def show_ear(service, **fractions):
    radiance, levels = (render_ear(100, shape=(240, 320)) / 255) ** CAMERA_GAMMA, []

    def render_frame():
        has_pins = (service.directory / "pins" / "history").exists()
        lamps = service.list_lit_lamps() if has_pins else []
        levels.append(1 / (1 - sum(fractions[lamp] for lamp in lamps)))
        exposure = 0.6 / levels[-EXPOSURE_DELAY_FRAME_COUNT - 1 :][0]
        return (255 * (radiance * levels[-1] * exposure).clip(0, 1) ** (1 / CAMERA_GAMMA)).astype(np.uint8)

    service.cameras[0].render_frame = render_frame


def list_lamp_rows(service):
    result = service.cli.run_command("check", "--config", service.config_path)
    return [" ".join(line.split()) for line in result.stdout.splitlines() if "lamp" in line]


@pytest.mark.parametrize("is_running", [False, True])
def test_weak_lamp_is_reported_with_advice(ear_service, is_running):
    show_ear(ear_service, left_lamp=0.5, right_lamp=0.2)
    with ear_service.run_service_if(is_running):
        left_row, right_row = list_lamp_rows(ear_service)
    assert left_row == "ok left_lamp gives 50% of the light on the ear"
    assert right_row.startswith("warning right_lamp gives 20% of the light on the ear, needs 35% to 60%")
    assert "add LEDs" in right_row
    assert ear_service.list_lit_lamps() == []
    assert not any(ear_service.read_history("relay"))


def test_lamps_are_not_measured_without_an_ear(ear_service):
    [row] = list_lamp_rows(ear_service)
    assert row == "warning ear lamps not measured; check again with an ear in position"


@pytest.mark.parametrize(
    ("lit_level", "unlit_level", "expected"),
    [(100, 100, "gives 0%"), (0, 0, "gives 0%"), (200, 60, "raise its resistor"), (255, 180, "overexposes")],
)
def test_dead_or_strong_lamp_is_reported(lit_level, unlit_level, expected):
    frames = LampFrames(*(np.full((40, 40), level, np.uint8) for level in (lit_level, unlit_level)))
    is_correct, detail = describe_lamp(frames, Outline(5, 20, 10, 15))
    assert not is_correct
    assert expected in detail
