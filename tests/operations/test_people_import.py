import random
from datetime import date

import pytest

from device.domain.errors import RosterError
from device.domain.person_state import PersonState, write_fields
from device.domain.time import get_utc_time
from device.operations.conflicts import list_conflicts, store_person
from device.operations.import_plan import plan_import
from device.operations.parsing.table import InvalidTableError
from device.operations.people import add_person, change_person, erase_person, remove_person
from device.operations.people_csv import decode_people, encode_people
from device.operations.people_import import apply_import

FOREIGN_ID = "ab" * 16


def preview_text(roster, text):
    return plan_import(roster, decode_people(text.encode(), date(2027, 1, 31)))


def import_text(roster, text):
    return apply_import(roster, preview_text(roster, text))


def list_problems(roster, text):
    with pytest.raises(InvalidTableError) as caught:
        import_text(roster, text)
    return list(map(str, caught.value.problems))


def get_cards(roster):
    return {person.name: person.card for person in roster.list_people()}


@pytest.fixture
def ada(roster):
    return add_person(roster, "Ada", card=1, group="staff", valid_until=date(2027, 6, 30), suspended=True)


@pytest.fixture
def bob(roster):
    return add_person(roster, "Bob", card=2)


def test_only_changed_fields_get_a_new_version(roster, ada, bob):
    before = roster.states.read_state(ada.id)
    plan = import_text(roster, "name,card,group,suspended\nADA,1,board,yes")
    after = roster.states.read_state(ada.id)
    assert [edit.changes for edit in plan.edits] == [{"group": "board"}]
    assert (after.name, after.card, after.suspended) == (before.name, before.card, before.suspended)
    assert roster.get_person("Bob") == bob
    assert [each.detail for each in roster.log.search_entries(event="changed")] == ["group: board"]


def test_empty_cells_change_nothing_and_are_reported(roster, ada):
    plan = import_text(roster, "name,card,group,valid_from,valid_until,suspended\nAda,,,,,")
    assert roster.get_person("Ada") == ada
    assert [each.split()[1] for each in plan.warnings] == ["group", "card", "valid_until", "suspended"]


def test_explicit_values_clear_and_resume(roster, ada):
    import_text(roster, "name,card,group,valid_until,suspended\nAda,none,None,NONE,no")
    person = roster.get_person("Ada")
    assert (person.card, person.group, person.valid_until, person.suspended) == (None, None, None, False)


def test_old_list_does_not_lift_a_later_suspension(roster, bob):
    text = encode_people([bob]).decode()
    change_person(roster, "Bob", suspended=True)
    assert import_text(roster, text).edits == []


def test_row_with_a_known_id_renames(roster, ada):
    import_text(roster, f"name,id\nAda Lovelace,{ada.id}")
    assert [(each.id, each.name) for each in roster.list_people()] == [(ada.id, "Ada Lovelace")]


def test_exchanged_names_are_refused(roster, ada, bob):
    assert list_problems(roster, f"name,id\nBob,{ada.id}\nAda,{bob.id}") == [
        "row 2, column name: the id is that of Ada, and someone else is named Bob",
        "row 3, column name: the id is that of Bob, and someone else is named Ada",
    ]


def test_id_from_another_door_is_kept_only_for_a_new_person(roster, bob):
    plan = import_text(roster, f"name,id,card\nCy,{FOREIGN_ID},3\nBob,{'cd' * 16},4")
    assert [(each.id, each.card) for each in roster.list_people()] == [(bob.id, 4), (FOREIGN_ID, 3)]
    assert plan.warnings == ["matched by name, as their id differs at this door: Bob"]


def test_membership_number_does_not_identify_anyone(roster):
    import_text(roster, "id,name\n1,Ada")
    plan = import_text(roster, "id,name\n1,Bob\n1,Ada")
    assert (plan.added_count, plan.unchanged_count) == (1, 1)
    assert [len(each.id) for each in roster.list_people()] == [32, 32]
    assert plan.warnings == ["ignored the id, which is not one that Earis made: Bob, Ada"]


@pytest.mark.parametrize("is_removed", [True, False], ids=["removal", "retention"])
def test_erased_person_with_a_revocation_is_skipped_by_name_and_by_id(roster, ada, is_removed):
    erase_person(roster, PersonState(id=ada.id, is_removed=is_removed), "in a test")
    plan = import_text(roster, f"name,id\nada,\nAda,{FOREIGN_ID}\nLovelace,{ada.id}\nCy,")
    assert [each.row_number for each in plan.skipped] == [2, 3, 4]
    assert list(get_cards(roster)) == ["Cy"]


def test_old_row_does_not_change_a_person_who_was_added_again(roster, bob):
    remove_person(roster, "Bob")
    add_person(roster, "Bob", card=3)
    assert len(import_text(roster, encode_people([bob]).decode()).skipped) == 1
    assert import_text(roster, "name,card\nBob,3").unchanged_count == 1


def test_rename_to_a_removed_name_is_refused(roster, ada, bob):
    remove_person(roster, "Ada")
    assert "name of a removed person" in list_problems(roster, f"name,id\nAda,{bob.id}")[0]


def test_former_name_does_not_evade_a_suspension(roster, ada):
    change_person(roster, "Ada", name="Lovelace", card=None)
    [skipped] = import_text(roster, "name,card\nAda,1").skipped
    assert "former name of Lovelace" in skipped.message
    assert roster.find_by_card(1) is None


def test_any_reassignment_of_cards_is_stored_with_one_version_each(roster):
    rng, names = random.Random(0), list("ABCDEFGH")
    for _ in range(20):
        before = {each.name: (each.card, roster.states.read_state(each.id)) for each in roster.list_people()}
        cards = dict(zip(names, rng.sample([*range(1, 9), None], len(names)), strict=True))
        import_text(roster, "name,card\n" + "".join(f"{name},{card}\n" for name, card in cards.items()))
        assert get_cards(roster) == cards
        assert all(roster.find_by_card(card).name == name for name, card in cards.items() if card)
        assert roster.list_people_in_conflict() == []
        for old_card, old in before.values():
            superseded_ids = roster.states.read_state(old.id).card.superseded_ids - old.card.superseded_ids
            assert superseded_ids <= old.card.versions.keys()
            assert not superseded_ids or roster.find_by_id(old.id).card != old_card


def test_card_moves_from_a_row_whose_cell_is_empty(roster, bob):
    import_text(roster, "name,card\nCy,2\nBob,")
    assert get_cards(roster) == {"Bob": None, "Cy": 2}


def test_card_that_another_door_gave_twice_is_kept_unless_cleared(roster, ada, bob):
    store_person(roster, bob, write_fields(roster.states.read_state(bob.id), {"card": 1}, 7, get_utc_time()))
    assert import_text(roster, encode_people(roster.list_people()).decode()).edits == []
    assert len(list_conflicts(roster)) == 1
    import_text(roster, "name,card\nBob,none\nAda,3")
    assert get_cards(roster) == {"Ada": 3, "Bob": None}


def test_all_problems_are_reported_together(roster, ada, bob):
    rows = ["Cy,5,,", "cy,,,", "Di,5,,", "Ed,2,,", "Ada,,01.01.2030,", f"Lovelace,,,{ada.id}", "---,x,,"]
    assert list_problems(roster, "\n".join(["name,card,valid_from,id", *rows])) == [
        "row 3, column name: cy is the same person as in row 2",
        "row 4, column card: Cy in row 2 has the card 0:5 too",
        "row 5, column card: Bob has the card 0:2 too",
        "row 6, column valid_from: valid_until 2027-06-30 is before valid_from 2030-01-01",
        "row 7, column id: Lovelace is the same person as in row 6",
        "row 8, column card: 'x' is not a card such as 12:3456, 789888 or 0xC0D80, of up to 32 bits",
        "row 8, column name: '---' is only punctuation; delete the row",
    ]
    assert roster.list_people() == [ada, bob]


def test_change_after_the_preview_is_respected(roster, ada, bob):
    preview = preview_text(roster, "name,card\nAda,5\nBob,6")
    remove_person(roster, "Bob")
    assert len(apply_import(roster, preview).skipped) == 1
    assert get_cards(roster) == {"Ada": 5}


def test_failed_write_stores_nothing(roster, bob):
    roster.database.execute_statement(
        "CREATE TEMP TRIGGER fail BEFORE INSERT ON log BEGIN SELECT RAISE(ABORT, 'disk full'); END"
    )
    with pytest.raises(RosterError, match="disk full"):
        import_text(roster, "name,card\nBob,3\nCy,2")
    assert roster.list_people() == [bob]
