"""The access controller under random event sequences, checked against a model of its outputs."""

import math
import random
from collections import Counter
from datetime import timedelta

import pytest

from device.access.lockout import LockoutState
from device.domain.denial import DenialReason
from device.domain.events import (
    AccessModeRequest,
    AcquisitionFailed,
    AuthenticationFailed,
    ComponentStatus,
    CredentialRead,
    CredentialUnreadable,
    EnrolmentCompleted,
    EnrolmentSampleCaptured,
    EnrolmentWindowRequest,
    InputChanged,
    LockoutResetRequest,
    LockRequest,
    PanelSignal,
    RosterUnused,
    UnlockRequest,
)
from device.domain.pin_roles import INPUT_ROLES
from tests.access.oracle import DoorOracle
from tests.door_support import (
    CARD_READER_TABLE,
    MONDAY_NOON,
    OSDP_TABLE,
    ControllerHarness,
    create_config,
    create_match,
    create_person,
    create_read,
)

IRIS = ("iris",)
INPUT_EVENTS = [
    None,
    *(InputChanged(role, active) for role in INPUT_ROLES for active in (True, False)),
    InputChanged("tamper", False),
    create_match(card=7),
    create_match(administrator=True),
    create_match(suspended=True, administrator=True),
    create_match(group="unscheduled"),
    *[AuthenticationFailed(DenialReason.NO_MATCH)] * 2,
    AuthenticationFailed(DenialReason.PAD_EYE_LOST, create_person(), counts_for_lockout=False),
    AuthenticationFailed(DenialReason.HOLDER_NOT_MATCHED, create_person()),
    create_match("Bo"),
    create_match(card=7, administrator=True, code_expires=MONDAY_NOON + timedelta(minutes=10)),
    *[create_read(card=7, modalities=IRIS, administrator=True)] * 2,
    create_read(name="Bo"),
    create_read(suspended=True, modalities=IRIS),
    create_read(group="unscheduled", modalities=IRIS),
    create_read("code", code_expires=MONDAY_NOON + timedelta(minutes=10), modalities=IRIS),
    create_read("code", modalities=IRIS),
    CredentialRead("card", None, card=8),
    CredentialRead("code", None),
    CredentialUnreadable("bad parity"),
    *[AccessModeRequest("normal")] * 4,
    AccessModeRequest("open"),
    AccessModeRequest("open", 7),
    AccessModeRequest("lockdown"),
    AccessModeRequest("lockdown", 7),
    LockoutResetRequest(),
    AcquisitionFailed("blurred"),
    RosterUnused(),
    EnrolmentSampleCaptured(),
    EnrolmentCompleted(create_person("Bo")),
    UnlockRequest("mqtt"),
    LockRequest("mqtt"),
    EnrolmentWindowRequest(20),
    EnrolmentWindowRequest(20, create_person("Cy")),
    EnrolmentWindowRequest(0),
    PanelSignal(True, True, True),
    ComponentStatus("camera", "gone"),
    ComponentStatus("camera"),
]


def create_random_config(seed):
    """The seeds 0 to 23 give every combination of the three switches, with each unlock time."""
    return create_config(
        lock={"unlock_seconds": [0.5, 5, 30][seed % 3], "exit_button_unlocks": seed % 2 == 0},
        lockout={"failures": 2, "seconds": 4, "longest_seconds": 4},
        card_reader=CARD_READER_TABLE | {"require_biometric": seed // 2 % 2 == 1},
        osdp=OSDP_TABLE if seed // 4 % 2 else None,
        access={"trust_clock": True},
    )


@pytest.mark.parametrize("seed", range(48))
def test_relay_modes_lockouts_and_enrolments_follow_the_oracle(seed):
    rng, config = random.Random(seed), create_random_config(seed)
    inputs = {role: rng.random() < 0.2 for role in INPUT_ROLES}
    harness, oracle = ControllerHarness(config, inputs=inputs), DoorOracle(config, inputs)
    window_until, coverage = -math.inf, Counter()

    def assert_agreement():
        state, outputs = harness.state, harness.controller.get_outputs()
        assert (outputs["relay"], state.access_mode) == (oracle.is_unlocked, oracle.mode)
        assert LockoutState(state.failure_count, state.is_locked_out) == oracle.get_lockout("camera")
        card_lockout = LockoutState(state.card_reader_failure_count, state.is_card_reader_locked_out)
        assert card_lockout == oracle.get_lockout("card reader")
        assert outputs["alarm"] or not oracle.inputs["tamper"]
        assert "held_open" not in state.alarms or state.access_mode != "open"

    for _ in range(1500):
        harness.epoch += rng.choice([0] * 200 + [-1e6, 1e6])
        harness.advance_time(rng.choice([0, 0.02, 0.4, 2.5, 20]) * rng.random())
        oracle.advance_time(harness.take_reading())
        assert_agreement()

        before, event = harness.state, rng.choice(INPUT_EVENTS)
        lines = harness.send_event(event)
        outcome = oracle.apply_event(event, is_authorising=before.mode == "authorising")
        assert_agreement()
        kinds = {line.split()[0] for line in lines}
        assert bool(kinds & {"granted", "presented"}) == (outcome == "entry")
        if isinstance(event, EnrolmentWindowRequest):
            window_until = harness.monotonic_time + event.duration_seconds
        if harness.state.mode == "enrolling" != before.mode:
            by_window = event == InputChanged("button", False) and harness.monotonic_time < window_until
            assert (
                outcome == "enrolment" or by_window or (before.mode, event) == ("authorising", RosterUnused())
            )
        coverage.update([*kinds, oracle.mode, oracle.is_unlocked])
    assert all(coverage[key] for key in [True, False, "normal", "open", "lockdown", "lockout", "denied"])
    assert (
        coverage["granted"] or coverage["presented"] or (config.osdp and config.card_reader.require_biometric)
    )


def iter_random_steps(harness, seed):
    """Yield the state before each random event, the event, and the state after it."""
    rng = random.Random(seed)
    for _ in range(1000):
        harness.advance_time(rng.choice([0, 0.4, 5]) * rng.random())
        before, event = harness.state, rng.choice(INPUT_EVENTS)
        harness.send_event(event)
        yield before, event, harness.state


@pytest.mark.parametrize("seed", range(10))
def test_enrolment_is_for_an_existing_person_only_through_their_open_window(seed):
    harness = ControllerHarness()
    window_person_id, window_until = None, -math.inf
    for before, event, after in iter_random_steps(harness, seed):
        if isinstance(event, EnrolmentWindowRequest):
            window_person_id = event.person and event.person.id
            window_until = harness.monotonic_time + event.duration_seconds
            assert after.mode == (before.mode if event.duration_seconds else "waiting")
        if after.mode != "enrolling":
            assert after.enrolling_person_id is None
        elif before.mode == "enrolling":
            assert after.enrolling_person_id == before.enrolling_person_id
        elif event == InputChanged("button", False):
            assert harness.monotonic_time < window_until
            assert after.enrolling_person_id == window_person_id
            window_until = -math.inf
        else:
            assert after.enrolling_person_id is None
