from osdp import BuzzerControlCode, LEDColor, TemporaryLEDControlCode
from osdp.commands import LED, Buzzer, PermanentLEDParams, TemporaryLEDParams

from device.integrations.osdp.indicators import Indicators

STEADY_RED = LED(permanent=PermanentLEDParams(on_color=LEDColor.Red, on_count=1))
GREEN_BLINKS = LED(
    temporary=TemporaryLEDParams(on_color=LEDColor.Green, on_count=2, off_count=1, timer_count=6)
)


def render_timeline(*commands):
    """A character for each tenth of a second: green, red, amber, buzzer or nothing."""
    indicators = Indicators()
    for command in commands:
        indicators.apply_command(command, now=100)
    signals = [indicators.get_signal(100.05 + tenth / 10) for tenth in range(10)]
    return "".join("b" if signal.buzzer else ".gra"[signal.green + 2 * signal.red] for signal in signals)


def test_outputs_are_off_before_any_command():
    assert render_timeline() == ".........."


def test_temporary_led_state_expires_to_the_permanent_one():
    assert render_timeline(STEADY_RED, GREEN_BLINKS) == "gg.gg.rrrr"


def test_temporary_led_state_can_be_cancelled():
    cancel = LED(temporary=TemporaryLEDParams(control_code=TemporaryLEDControlCode.Cancel))
    assert render_timeline(STEADY_RED, GREEN_BLINKS, cancel) == "rrrrrrrrrr"


def test_amber_lights_both_leds_and_the_off_colour_is_shown():
    state_directory = PermanentLEDParams(
        on_color=LEDColor.Amber, off_color=LEDColor.Green, on_count=1, off_count=4
    )
    assert render_timeline(LED(permanent=state_directory)) == "aggggagggg"


def test_buzzer_repeats_rep_count_times():
    assert render_timeline(Buzzer(on_count=2, off_count=1, rep_count=2)) == "bb.bb....."


def test_buzzer_with_zero_rep_count_repeats_until_switched_off():
    endless = Buzzer(on_count=1, off_count=1, rep_count=0)
    assert render_timeline(endless) == "b.b.b.b.b."
    assert render_timeline(endless, Buzzer(control_code=BuzzerControlCode.Off)) == ".........."
