from datetime import timedelta

import msgspec
import pytest

from device.domain.log_entry import LogEntry
from device.domain.time import get_utc_time
from device.operations.duplicates import mark_shared_cards
from device.operations.people import record_use
from device.operations.person_merger import PersonMerger
from device.operations.verification import verify_roster
from device.site import receiver
from device.site.jetstream import Record
from device.site.server.errors import ServerUnavailableError
from device.storage import audit_log
from device.storage.roster import Roster
from tests.fake_doors import export_people, merge_door, merge_file, restore_backup, write_backup
from tests.site.fake_site import FakeSite
from tests.support import ADA, BOB, execute_sql, read_all_bytes, run_retention


def record_grant(door, name, day):
    person, time = door.roster.get_person(name), get_utc_time() + timedelta(day)
    door.roster.log.add_entries([LogEntry(time, "granted", name, "card", person.id)])
    record_use(door.roster, person, time)


def test_revocation_overtakes_a_bulk_addition_at_both_ends(site, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_BATCH_SIZE", 2)
    front, back, _ = site.doors
    front.device("add", "Ada")
    site.synchronise_doors()
    for index in range(6):
        front.device("add", f"Person {index}")
    front.device("change", "Ada", "--suspend")
    assert next(iter(front.roster.site.read_outbox(9, 1))) == front.roster.get_person("Ada").id
    site.synchronise_doors(front)
    for step in back.list_steps()[:2]:
        site.run_coroutine(step())
    assert [(each.name, each.suspended) for each in back.roster.list_people()] == [("Ada", True)]


def test_use_at_one_door_keeps_a_person_at_the_others_and_rewrites_no_record(site):
    front, back, _ = site.doors
    front.device("add", "Ada", "--retention-days=10")
    site.synchronise_doors()
    revision = site.people.last_revision
    run_retention(front.roster, 0, 8)
    record_grant(back, "Ada", day=8)
    site.synchronise_doors()
    run_retention(front.roster, 8, 14)
    assert front.roster.get_person("Ada").last_used == back.roster.get_person("Ada").last_used
    assert site.people.last_revision == revision


@pytest.mark.parametrize("is_used_while_cut_off", [False, True])
def test_expiry_erases_everywhere_unless_a_door_knows_of_a_later_use(site, is_used_while_cut_off):
    front, back, lab = site.doors
    front.device.enrol_people(Ada=ADA)
    front.device("change", "Ada", "--retention-days=10")
    site.synchronise_doors()
    if is_used_while_cut_off:
        record_grant(lab, "Ada", day=8)
    run_retention(front.roster, 0, 12)
    site.synchronise_doors(front, back)
    assert not (back.roster.list_people() or site.samples.records)
    site.synchronise_doors()
    for door in site.doors:
        assert list(door.device.list_people()) == ["Ada"] * is_used_while_cut_off
        assert not is_used_while_cut_off or door.device.read_identities("Ada") == {ADA}
    assert bool(site.samples.records) == is_used_while_cut_off


@pytest.mark.parametrize("is_restored", [False, True])
def test_restore_or_merge_brings_an_expired_person_back_at_every_door(site, is_restored):
    front = site.doors[0]
    front.device.enrol_people(Ada=ADA)
    front.device("change", "Ada", "--retention-days=10")
    site.synchronise_doors()
    path = write_backup(front.device) if is_restored else export_people(front.device, "Ada")
    run_retention(front.roster, 0, 12)
    site.synchronise_doors()
    assert not site.doors[1].roster.list_people()
    restore_backup(front.device, path, "--replace") if is_restored else merge_file(front.device, path)
    front.roster = Roster(front.device.state_directory)
    site.run_coroutine(front.start_session())
    site.synchronise_doors()
    assert [door.device.read_identities("Ada") for door in site.doors] == [{ADA}] * 3


def test_erasure_makes_the_persons_part_of_the_log_unreadable(site):
    front, back, _ = site.doors
    front.device("add", "Ada Lovelace", "--card=1:2345")
    site.synchronise_doors(front, back)
    assert "1:2345" in back.device("log", "--person=Ada Lovelace")
    back.device("remove", "Ada Lovelace")
    site.synchronise_doors()
    plaintext = b"".join(site.cipher.decrypt_value(each.value, "log") for each in site.log.records)
    assert b"added" in plaintext and b"Ada" not in plaintext and b"2345" not in plaintext
    for door in site.doors:
        assert "added" in door.device("log") and b"Ada" not in read_all_bytes(door.device.state_directory)
        assert not door.roster.database.fetch_rows("SELECT 1 FROM site_log_keys")


def test_repeats_are_counted_at_every_door_and_evict_no_own_entry(site, monkeypatch):
    front, back, _ = site.doors
    for _ in range(6):
        front.roster.log.add_entries([LogEntry(get_utc_time(), "denied", None, "x")], coalesce=True)
        site.synchronise_doors()
    assert [each.count for each in back.roster.log.search_entries(event="denied")] == [1, 1, 4]

    monkeypatch.setattr(audit_log, "MAX_ENTRY_COUNT", 3)
    monkeypatch.setattr(audit_log, "_TRIM_INTERVAL", 1)
    back.roster.log.add_entries([LogEntry(get_utc_time(), "alarm", None, "own")])
    for index in range(9):
        front.roster.log.add_entries([LogEntry(get_utc_time(), "alarm", None, str(index))])
        site.synchronise_doors()
    assert [each.detail for each in back.roster.log.search_entries(event="alarm")] == ["own", "6", "7", "8"]
    assert back.device("log", "--csv").splitlines()[0].endswith("last_time,door")


def test_duplicate_of_a_removed_person_is_suspended_until_separated(devices):
    devices[0].enrol_people(Ada=ADA)
    devices[1].enrol_people(Twin=ADA)
    site = FakeSite(devices)
    site.synchronise_doors()
    devices[2]("remove", "Ada")
    site.synchronise_doors()
    assert all(door.roster.get_person("Twin").suspended for door in site.doors)
    devices[0]("site", "separate", "Twin")
    site.synchronise_doors()
    assert not any(door.roster.get_person("Twin").suspended for door in site.doors)


@pytest.mark.parametrize("name", ["Ada", "Bob"])
def test_revocation_of_either_id_survives_a_concurrent_combination(site, name):
    front, back, lab = site.doors
    front.device.enrol_people(Ada=ADA, Bob=BOB)
    site.synchronise_doors()
    front.device("site", "combine", "Ada", "Bob")
    back.device("site", "combine", "Bob", "Ada")
    lab.device("change", name, "--suspend")
    site.synchronise_doors()
    for door in site.doors:
        [person] = door.roster.list_people()
        assert person.suspended and door.device.read_identities(person.name) == {ADA, BOB}
    assert front.device("log", f"--person={person.name}", "--event=enrolled").count("enrolled") == 2


def test_combination_travels_in_an_export(devices):
    front, back, _ = devices
    front.enrol_people(Ada=ADA, Bob=BOB)
    merge_door(back, front)
    front("site", "combine", "Ada", "Bob")
    assert merge_door(back, front).exit_code == 0
    assert list(back.list_people()) == ["Ada"] and back.read_identities("Ada") == {ADA, BOB}


def test_document_of_a_later_release_is_neither_overwritten_nor_confirmed(site):
    front, back, _ = site.doors
    front.device("add", "Ada")
    site.synchronise_doors()
    key = site.cipher.derive_name(front.roster.get_person("Ada").id)
    entry = front.view.get_entry(key)
    content = msgspec.msgpack.encode(msgspec.msgpack.decode(entry.content) | {"new_restriction": True})
    record = site.run_coroutine(
        site.people.append_value(key, front.view.encrypt_content(key, content, entry.revision))
    )
    back.device("change", "Ada", "--card=0:1")
    back.device("add", "Bob")
    site.synchronise_doors()
    assert site.run_coroutine(site.people.read_value(key)) == record and back.receiver.pending_count == 1
    assert "Bob" in front.device.list_people()


def test_new_door_of_a_site_makes_nobody_its_administrator(site):
    assert not site.doors[0].roster.is_unused()


def test_concurrent_door_limits_intersect_and_a_lockdown_beats_its_end(site):
    front, back, lab = site.doors
    front.device("hours", "staff", "always")
    front.device("access", "lockdown", "--site")
    site.synchronise_doors()
    front.device("hours", "staff", "--doors=front,back")
    back.device("hours", "Staff", "--doors=back,lab")
    lab.device("hours", "staff", "--doors=all")
    front.device("access", "lockdown", "--site")
    back.device("access", "normal", "--site")
    site.synchronise_doors()
    assert [door.roster.hours.read_hours().is_group_admitted("staff") for door in site.doors] == [
        False,
        True,
        False,
    ]
    assert all(door.roster.site.is_in_lockdown() for door in site.doors)


def test_acknowledgement_of_an_earlier_revision_leaves_the_revocation_queued(site, monkeypatch):
    front = site.doors[0]
    front.device("add", "Ada")
    site.synchronise_doors()

    async def drop_value(key, value, base):
        return Record(key, base, value)

    monkeypatch.setattr(site.people, "write_value", drop_value)
    front.device("change", "Ada", "--suspend")
    with pytest.raises(ServerUnavailableError):
        site.synchronise_doors(front)
    assert front.roster.site.count_queued_records() == 1


def test_invalid_record_cannot_hide_a_withheld_revocation_from_the_fingerprint(site):
    front, back, _ = site.doors
    front.device("add", "Ada")
    site.synchronise_doors()
    front.device("change", "Ada", "--suspend")
    site.synchronise_doors(front)
    site.run_coroutine(site.people.append_value(site.people.records.pop().key, b"invalid"))
    for door in (front, back):
        site.run_coroutine(door.list_steps()[0]())
    assert front.view.fingerprint != back.view.fingerprint and front.receiver.pending_count


def test_damaged_state_of_a_combined_id_removes_nobody(site):
    front = site.doors[0]
    front.device.enrol_people(Ada=ADA, Bob=BOB)
    front.device("site", "combine", "Ada", "Bob")
    site.synchronise_doors()
    execute_sql(front.device.state_directory, "UPDATE states SET checksum = 1 WHERE id NOT IN people")
    site.wipe_store()
    site.synchronise_doors()
    assert all(list(door.device.list_people()) == ["Ada"] for door in site.doors)


def test_damaged_references_are_fetched_again_before_they_can_be_replaced(site):
    front = site.doors[0].device
    front.enrol_people(Ada=ADA)
    site.synchronise_doors()
    execute_sql(front.state_directory, "UPDATE samples SET sealed = zeroblob(length(sealed))")
    replacement = ["enrol", "Ada", "--replace", *front.write_images(BOB)]
    assert "run `device check`" in front.expect_failure(*replacement)
    assert "fetches them" in next(each.text for each in verify_roster(site.doors[0].roster))
    site.synchronise_doors()
    assert front.read_identities("Ada") == {ADA}
    front(*replacement)
    site.synchronise_doors()
    assert [door.device.read_identities("Ada") for door in site.doors] == [{BOB}] * 3


def test_log_batch_that_the_server_deletes_is_reported(site):
    front, back, _ = site.doors
    for name in ("Ada", "Bob"):
        front.device("add", name)
        site.synchronise_doors(front)
    del site.log.records[0]
    site.synchronise_doors()
    assert "lacks earlier entries of front" in back.device("log", "--event=gap")


def test_combining_all_leaves_two_people_who_only_share_a_card(site):
    front, back, _ = site.doors
    for door, names in [(front, ["Ada", "Bob"]), (back, ["Ada", "Cy"])]:
        for card, name in enumerate(names):
            door.device("add", name, f"--card=0:{card}")
    site.synchronise_doors()
    mark_shared_cards(front.roster)
    front.device("site", "combine", "--all")
    front.device("change", "Bob", "--suspend")
    site.synchronise_doors()
    people = back.roster.list_people()
    assert [(each.name, each.suspended) for each in people] == [("Ada", False), ("Bob", True), ("Cy", True)]


def test_door_limit_is_lifted_under_any_spelling_of_its_group(site):
    front = site.doors[0]
    front.device("hours", "Staff", "always", "--doors=back")
    front.device("hours", "Staff", "none")
    front.device("hours", "staff", "always", "--doors=all")
    assert front.roster.hours.read_hours().is_group_admitted("staff")


def test_removal_that_arrives_before_the_combination_erases_both_ids_from_the_log(site):
    front, back, _ = site.doors
    front.device.enrol_people(Ada=ADA, Adeline=BOB)
    site.synchronise_doors()
    front.device("site", "combine", "Ada", "Adeline")
    front.device("remove", "Ada")
    target_id, source_id = sorted(front.roster.states.list_ids())
    for person_id in (target_id, source_id):
        PersonMerger(back.roster).merge_fields(front.roster.states.read_state(person_id))
    assert not back.roster.list_people() and not any(each.person for each in back.roster.log.search_entries())
