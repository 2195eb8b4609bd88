from datetime import date

from device.domain.denial import DenialReason, format_denial
from tests.door_support import ControllerHarness, create_match, create_person


def test_every_reason_has_its_own_text():
    person = create_person(group="staff", valid_from=date(2027, 7, 1), valid_until=date(2027, 7, 2))
    texts = {reason: format_denial(reason, person) for reason in DenialReason}
    assert len(set(texts.values())) == len(DenialReason)
    assert texts[DenialReason.EXPIRED] == "not valid after 2027-07-02"


def test_denied_event_carries_the_code_the_text_and_the_person_id():
    harness = ControllerHarness()
    [event] = harness.controller.run_step(harness.take_reading(), create_match(group="{person.id}"))
    assert (event.kind, event.reason_code, event.person_id) == ("denied", "no_schedule", "id-Ada")
    assert event.reason == "there is no schedule for the group {person.id}"
