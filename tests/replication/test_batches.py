"""During a merge, an install or a restore, another connection identifies members and revokes access."""

import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from device.domain.modality import Modality
from device.operations import restore
from device.operations.template_encoder import TemplateEncoder
from device.storage import database
from device.storage.roster import Roster
from device.storage.states import StateStore
from tests.fake_doors import export_people, merge_door, merge_file, restore_backup, write_backup
from tests.fake_recogniser import build_model
from tests.support import ADA, ADA_RIGHT, BOB, CY, run_retention

NEW_PEOPLE = {"Cy": CY, "Dee": 4, "Eve": 5}


@pytest.fixture
def run_between_batches(monkeypatch):
    """A function that makes each item a batch, and runs `callback(pause_index)` instead of each pause."""

    def install_callback(callback):
        results = []
        clock = SimpleNamespace(
            monotonic=time.monotonic, sleep=lambda _: results.append(callback(len(results)))
        )
        monkeypatch.setattr(database, "BATCH_SECONDS", 0)
        monkeypatch.setattr(database, "time", clock)
        return results

    return install_callback


def test_cache_spill_reads_back_as_set(roster):
    [(page_count,)] = roster.database.fetch_rows("PRAGMA cache_spill")
    assert page_count > 30_000


def test_member_is_granted_inside_a_batch(front, back, monkeypatch):
    front.enrol_people(Cy=CY)
    path, granted_names, original_function = export_people(front, "--all"), [], Roster.list_namesakes

    def identify_then_list(roster, name):
        granted_names.append(back.get_granted_name(ADA))
        return original_function(roster, name)

    monkeypatch.setattr(Roster, "list_namesakes", identify_then_list)
    assert "added Cy" in merge_file(back, path).stdout
    assert set(granted_names) == {"Ada"}


def test_merge_applies_revocations_first_and_then_each_person_whole(front, back, run_between_batches):
    front.enrol_people(**NEW_PEOPLE)
    front("remove", "Bob")

    def list_granted_names(_):
        names = [name for each in (ADA, BOB, *NEW_PEOPLE.values()) if (name := back.get_granted_name(each))]
        assert names == list(back.list_people())
        return names

    results = run_between_batches(list_granted_names)
    assert merge_door(back, front).exit_code == 0
    assert results[0] == ["Ada", "Bob"]
    assert results[-2:] == [["Ada", "Cy"], ["Ada", "Cy", "Dee"]]


@pytest.mark.parametrize("revoking_index", range(6))
def test_revocation_between_batches_of_a_merge_is_kept(front, back, run_between_batches, revoking_index):
    front.enrol_people(**NEW_PEOPLE)
    front("rename", "Ada", "Zoe")  # so that she is merged last
    front("enrol", "Zoe", "--other-side", *front.write_images(ADA_RIGHT))
    front("change", "Bob", "--resume", "--card=7")
    ada_id = front.list_people()["Zoe"]["id"]

    def revoke_access(pause_index):
        if pause_index == revoking_index:
            back("remove", next(name for name, each in back.list_people().items() if each["id"] == ada_id))
            back("change", "Bob", "--suspend")

    run_between_batches(revoke_access)
    merge_door(back, front)
    assert list(back.list_people()) == ["Bob", *NEW_PEOPLE]
    assert [back.get_granted_name(each) for each in (ADA, ADA_RIGHT, BOB, CY)] == [None, None, None, "Cy"]


def test_second_run_completes_an_interrupted_merge(front, back, run_between_batches):
    front.enrol_people(**NEW_PEOPLE)
    path = export_people(front, "--all")

    def interrupt_merge(_):
        if list(back.list_people())[-1] == "Cy":
            raise KeyboardInterrupt

    run_between_batches(interrupt_merge)
    assert merge_file(back, path).exit_code != 0
    run_between_batches(lambda _: None)
    assert merge_file(back, path).stdout == "added Dee\nadded Eve\n2 added, 0 updated, 0 removed\n"
    assert [back.get_granted_name(each) for each in NEW_PEOPLE.values()] == list(NEW_PEOPLE)


@pytest.mark.parametrize("changing_index", range(8))
def test_changes_between_batches_of_an_install_are_kept(front, run_between_batches, changing_index):
    front.enrol_people(**NEW_PEOPLE)

    def change_people(pause_index):
        if pause_index == changing_index:
            front("change", "Bob", "--suspend")
            front("remove", "Cy")
            front("enrol", "Dee", "--replace", *front.write_images(6))
            front.enrol_people(Fay=7)
        return front.get_granted_name(ADA)

    results = run_between_batches(change_people)
    assert front.install_model(replace(build_model(Modality.IRIS), recipe="other")).exit_code == 0
    assert set(results) == {"Ada"}
    names = [front.get_granted_name(identity) for identity in range(1, 8)]
    assert names == ["Ada", None, None, None, "Eve", "Dee", "Fay"]


def test_revocation_while_a_restore_builds_its_roster_is_kept(front, monkeypatch):
    front.enrol_people(**NEW_PEOPLE)
    backup, granted_names = write_backup(front), []

    def revoke_then_load_model(content):
        granted_names.append(front.get_granted_name(ADA))
        if len(granted_names) == 1:
            front("change", "Bob", "--suspend")
            front("remove", "Cy")
        return TemplateEncoder(content)

    monkeypatch.setattr(restore, "TemplateEncoder", revoke_then_load_model)
    assert "left out Cy" in restore_backup(front, backup, "--replace").stderr
    assert set(granted_names) == {"Ada"}
    assert [front.get_granted_name(each) for each in (ADA, BOB, CY)] == ["Ada", None, None]
    assert "Cy" not in front("log")


def test_member_is_granted_while_a_restore_holds_the_write_lock(front, monkeypatch):
    backup, granted_names, original_function = write_backup(front), [], restore.activate_staging_file

    def identify_then_activate(state_directory):
        granted_names.append(front.get_granted_name(ADA))
        original_function(state_directory)

    monkeypatch.setattr(restore, "activate_staging_file", identify_then_activate)
    assert restore_backup(front, backup, "--replace").exit_code == 0
    assert granted_names == ["Ada"]


def test_person_evicted_during_an_export_is_skipped_like_any_other(front, back, monkeypatch):
    front.enrol_people(Cy=CY)
    front("change", "Cy", "--retention-days=2")
    back.enrol_people(Cy=4)
    original_function = StateStore.list_anonymous_states

    def evict_then_list(states):
        with Roster(front.state_directory) as roster:
            run_retention(roster, 0, 3)
        return original_function(states)

    monkeypatch.setattr(StateStore, "list_anonymous_states", evict_then_list)
    assert "left out Cy: someone else is already named Cy" in merge_door(back, front).stderr
