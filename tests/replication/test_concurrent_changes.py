"""Merging two doors that each changed a person without seeing the other's change."""

from datetime import timedelta
from unittest.mock import patch

import pytest

from device.domain.time import get_utc_time
from device.storage.roster import Roster
from tests.fake_doors import export_people, merge_door, merge_file
from tests.support import ADA, ADA_RIGHT, BOB, CY, IMPOSTOR, run_retention


def exchange_people(front, back):
    """Both exports are written before either merge."""
    front_export, back_export = export_people(front, "--all"), export_people(back, "--all")
    return merge_file(front, back_export), merge_file(back, front_export)


def read_field(door, field_name):
    return {name: person[field_name] for name, person in door.list_people().items()}


@pytest.mark.parametrize("option", ["--suspend", "--valid-until=2020-01-01", "--valid-from=2999-01-01"])
def test_revocation_survives_a_later_card_change_at_another_door(front, back, option):
    front("change", "Ada", option)
    back("change", "Ada", "--card=7")
    exchange_people(front, back)
    for door in (front, back):
        assert door.get_granted_name(ADA) is None
        assert read_field(door, "card") == {"Ada": 7, "Bob": None}


def test_second_eye_survives_a_later_card_change_at_another_door(front, back):
    front("enrol", "Ada", "--other-side", *front.write_images(ADA_RIGHT))
    back("change", "Ada", "--card=7")
    exchange_people(front, back)
    for door in (front, back):
        assert [door.get_granted_name(each) for each in (ADA, ADA_RIGHT)] == ["Ada", "Ada"]


@pytest.mark.parametrize(
    ("field_name", "revocation", "grant"),
    [
        ("suspended", "--suspend", "--resume"),
        ("valid_until", "--valid-until=2030-01-01", "--valid-until=2040-01-01"),
        ("valid_until", "--valid-until=2030-01-01", "--valid-until=none"),
        ("valid_from", "--valid-from=2040-01-01", "--valid-from=2030-01-01"),
        ("group", "--group=cleaners", "--group=none"),
        ("card", "--card=none", "--card=7"),
    ],
)
def test_only_a_grant_that_has_seen_a_revocation_lifts_it(front, back, field_name, revocation, grant):
    front("change", "Ada", revocation)
    back("change", "Ada", grant)
    revoked, granted = read_field(front, field_name), read_field(back, field_name)
    for result in exchange_people(front, back):
        assert f"Ada: two doors changed {field_name}" in result.stderr
    assert read_field(front, field_name) == read_field(back, field_name) == revoked

    with patch("device.operations.people.get_utc_time", lambda: get_utc_time() - timedelta(9000)):
        back("change", "Ada", grant)
    exchange_people(front, back)
    assert read_field(front, field_name) == read_field(back, field_name) == granted


def test_both_of_two_concurrent_groups_apply_until_the_group_is_set_again(front, back):
    front("change", "Ada", "--group=cleaners")
    back("change", "Ada", "--group=staff")
    for result in exchange_people(front, back):
        assert "two doors changed group; it is now staff and cleaners" in result.stderr
    assert all("group staff, also group cleaners" in door("list") for door in (front, back))

    front("change", "Ada", "--group=staff")
    exchange_people(front, back)
    assert [read_field(door, "other_groups")["Ada"] for door in (front, back)] == [[], []]


def test_suspension_arrives_although_the_new_name_collides(front, back):
    back.enrol_people(Cy=CY)
    front("rename", "Ada", "Cy")
    front("change", "Cy", "--suspend")
    result = merge_door(back, front)
    suffixed_name = f"Cy ({front.list_people()['Cy']['id'][:6]})"
    assert result.exit_code == 1
    assert f"{suffixed_name} and Cy were given the same name" in result.stderr
    assert read_field(back, "suspended") == {"Bob": False, "Cy": False, suffixed_name: True}
    assert back.get_granted_name(ADA) is None

    back("rename", "Cy", "Cyril")
    assert read_field(back, "suspended") == {"Bob": False, "Cy": True, "Cyril": False}


def test_swapped_names_and_cards_are_merged_without_a_conflict(front, back):
    front("change", "Ada", "--card=1")
    front("change", "Bob", "--card=2")
    merge_door(back, front)
    for old_name, new_name in [("Ada", "Temporary"), ("Bob", "Ada"), ("Temporary", "Bob")]:
        front("rename", old_name, new_name)
    for name, card in [("Ada", "none"), ("Bob", 2), ("Ada", 1)]:
        front("change", name, f"--card={card}")
    result = merge_door(back, front)
    assert (result.exit_code, result.stdout.splitlines()[:2]) == (0, ["updated Ada", "updated Bob"])
    assert [back.get_granted_name(each) for each in (ADA, BOB)] == ["Bob", "Ada"]
    assert read_field(back, "card") == {"Ada": 1, "Bob": 2}


def test_new_person_may_take_a_name_that_the_same_export_frees(front, back):
    front("remove", "Ada")
    front("rename", "Bob", "Robert")
    front.enrol_people(Ada=CY, Bob=IMPOSTOR)
    assert merge_door(back, front).exit_code == 0
    names = [back.get_granted_name(each) for each in (ADA, BOB, CY, IMPOSTOR)]
    assert names == [None, "Robert", "Ada", "Bob"]


@pytest.mark.parametrize("remedy", [("change", "Bob", "--card=none"), ("remove", "Bob")])
def test_colliding_card_is_withheld_until_it_is_free(front, back, remedy):
    front("change", "Ada", "--card=7", "--suspend")
    back("change", "Bob", "--card=7")
    result = merge_door(back, front)
    assert result.exit_code == 1
    assert "only Bob has it at this door" in result.stderr
    assert read_field(back, "card") == {"Ada": None, "Bob": 7}
    assert back.get_granted_name(ADA) is None
    back(*remedy)
    assert read_field(back, "card")["Ada"] == 7


def test_suspension_of_a_skipped_person_outlasts_the_conflict(front, back):
    front.enrol_people(Cy=CY)
    older_export = export_people(front, "Cy")
    front("change", "Cy", "--suspend")
    back.enrol_people(Cy=IMPOSTOR)
    assert "left out Cy" in merge_door(back, front).stderr
    back("rename", "Cy", "Cyril")
    assert "added Cy" in merge_file(back, older_export).stdout
    assert back.identify_eye(CY)["reason_code"] == "suspended"


def test_suspension_outlasts_an_eviction_and_is_still_exported(front, back):
    older_export = export_people(front, "Bob")
    front("change", "Bob", "--suspend", "--retention-days=2")
    with Roster(front.state_directory) as roster:
        run_retention(roster, 0, 3)
    assert list(front.list_people()) == ["Ada"]
    merge_door(back, front)
    assert "added Bob" in merge_file(front, older_export).stdout
    assert [door.identify_eye(BOB)["reason_code"] for door in (front, back)] == ["suspended"] * 2


def test_replaced_references_do_not_come_back(front, back):
    older_export = export_people(front, "--all")
    front("enrol", "Ada", "--replace", *front.write_images(ADA_RIGHT))
    back("change", "Ada", "--card=7")
    exchange_people(front, back)
    for door in (front, back):
        merge_file(door, older_export)
        assert [door.get_granted_name(each) for each in (ADA, ADA_RIGHT)] == [None, "Ada"]


def test_replaced_image_can_be_enrolled_again(front, back):
    for identity in (ADA_RIGHT, ADA):
        front("enrol", "Ada", "--replace", *front.write_images(identity))
        exchange_people(front, back)
        assert front.read_identities("Ada") == back.read_identities("Ada") == {identity}


def test_replacement_revokes_although_the_new_references_are_someone_elses(front, back):
    front("enrol", "Ada", "--replace", *front.write_images(CY))
    back.enrol_people(Cy=CY)
    assert "left out the new references of Ada: this iris is enrolled as Cy" in merge_door(back, front).stderr
    assert [back.get_granted_name(each) for each in (ADA, CY)] == [None, "Cy"]


def test_repeated_merge_changes_nothing(front, back):
    front("change", "Ada", "--suspend")
    front("enrol", "Bob", "--other-side", *front.write_images(CY))
    path = export_people(front, "--all")
    merge_file(back, path)
    log = back("log")
    assert merge_file(back, path).stdout == "0 added, 0 updated, 0 removed\n"
    assert back("log") == log


def test_damaged_export_applies_no_change_that_precedes_the_damage(front, back):
    front("change", "Ada", "--suspend")
    path = export_people(front, "--all")
    path.write_bytes(path.read_bytes()[:-1])
    original_bytes = (back.state_directory / "roster.db").read_bytes()
    assert merge_file(back, path).exit_code == 1
    assert (back.state_directory / "roster.db").read_bytes() == original_bytes
