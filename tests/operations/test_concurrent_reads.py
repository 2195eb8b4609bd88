"""Commands that read in several steps, while another process changes the roster between them."""

from contextlib import suppress

import pytest

from device.domain.errors import RosterError
from device.operations.models import roll_back_model
from device.operations.people import remove_person
from device.operations.template_encoder import TemplateEncoder, activate_model, read_preprocessor_kind
from device.operations.verification import verify_roster
from device.storage.roster import Roster
from tests.support import build_negated_model


@pytest.fixture
def other_roster(enrolled_roster, state_directory):
    with Roster(state_directory, timeout_seconds=0) as roster:
        yield roster


def run_after_each_call(monkeypatch, owner, method_name, change_roster):
    method = getattr(owner, method_name)

    def call_then_change(*arguments):
        result = method(*arguments)
        with suppress(RosterError):  # the reader's transaction makes it wait
            change_roster()
        return result

    monkeypatch.setattr(owner, method_name, call_then_change)


def test_model_is_not_replaced_between_listing_and_reading_it(enrolled_roster, other_roster, monkeypatch):
    encoder = TemplateEncoder(build_negated_model().to_bytes())
    activate_model(enrolled_roster, encoder)

    def replace_both_models():
        for _ in range(2):
            other_roster.models.push_model("iris", encoder.digest, encoder.content)

    run_after_each_call(monkeypatch, enrolled_roster.models, "list_models", replace_both_models)
    assert read_preprocessor_kind(enrolled_roster, "iris") == "iris"
    assert list(verify_roster(enrolled_roster)) == []
    assert roll_back_model(enrolled_roster).reencoded_count == 2


def test_person_removed_during_verification_is_not_reported(enrolled_roster, other_roster, monkeypatch):
    run_after_each_call(
        monkeypatch, enrolled_roster, "list_people", lambda: remove_person(other_roster, "Bob")
    )
    assert list(verify_roster(enrolled_roster)) == []
    assert not other_roster.find_by_name("Bob")
