"""The output levels: those that follow the state, and timed LED and buzzer patterns."""

from device.domain.events import DoorState, PanelSignal
from device.domain.pin_roles import OutputRole

type SignalPattern = tuple[tuple[OutputRole, float, float], ...]  # (output, start_seconds, end_seconds)

NO_PATTERN: SignalPattern = ()
ACKNOWLEDGED: SignalPattern = (("buzzer", 0, 0.06),)
GRANTED: SignalPattern = (("buzzer", 0, 0.15),)
DENIED: SignalPattern = (("red", 0, 1), ("buzzer", 0, 0.15), ("buzzer", 0.3, 0.45))
RETAKE: SignalPattern = (("red", 0, 0.15), ("red", 0.3, 0.45))
TURN_HEAD: SignalPattern = (("buzzer", 0, 0.06), ("buzzer", 0.15, 0.21), ("buzzer", 0.3, 0.36))
ENROLLED: SignalPattern = (("green", 0, 2), ("buzzer", 0, 0.6))


def get_state_outputs(state: DoorState, panel: PanelSignal, now: float) -> dict[OutputRole, bool]:
    is_blink_phase = now % 0.5 < 0.25
    shows_fault = bool(state.faults) and now % 2 < 0.1
    awaits_person = state.mode != "waiting" or state.claimed_person_id is not None
    shows_authorising = state.mode == "authorising" and not is_blink_phase
    is_refusing = state.is_locked_out or state.is_card_reader_locked_out or state.access_mode == "lockdown"
    return {
        "relay": state.is_unlocked,
        "alarm": bool(state.alarms),
        "green": panel.green or state.is_unlocked or (awaits_person and is_blink_phase),
        "red": panel.red or is_refusing or shows_authorising or shows_fault,
        "buzzer": panel.buzzer or (bool(state.alarms) and is_blink_phase),
    }
