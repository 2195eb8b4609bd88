"""A site under partitions, kills, lost stores and a hostile server."""

import os
import random
import threading
import time

import pytest

from device.operations.people import add_person, change_person
from device.site.identity import read_identity
from device.site.membership import open_membership
from device.site.streams import MEMBERSHIP_KEY, get_name_prefix
from tests.support import ADA, BOB, CY, read_all_bytes, wait_until
from tests.system.site import Site


@pytest.fixture
def site(tmp_path, eyes, request):
    with Site(tmp_path, eyes, getattr(request, "param", 1)) as site:
        yield site
        for door in site.doors:
            assert "Traceback" not in door.read_journal(), door.read_journal()


def list_shared_fields(door):
    local_fields = ("enrolled", "administrator", "last_used")
    people = door.device.list_people().values()
    return [{key: value for key, value in each.items() if key not in local_fields} for each in people]


def assert_converged(site):
    site.wait_until_in_step()
    first, *others = map(list_shared_fields, site.doors)
    assert all(each == first for each in others)
    return {person["name"]: person for person in first}


def is_suspended(door, name):
    with door.open_roster() as roster:
        return roster.get_person(name).suspended


def test_concurrent_edits_converge_and_the_revocation_wins(site):
    front, back, lab = site.start_doors("front", "back", "lab", site_settings="cut_off_seconds = 2")
    front.device.enrol_people(Ada=ADA, Bob=BOB)
    front.device("change", "Ada", "--suspend", "--card=0:1")
    front.device("add", "Di", "--card=0:4")
    site.wait_until_in_step()
    back.link.cut_link()
    assert "not yet confirmed by back" in front.device.run_command("change", "Ada", "--suspend").stderr
    lab.device("remove", "Bob")
    wait_until(lambda: "the door back is cut off" in front.device("status"))
    wait_until(lambda: "cut off from the server" in back.device.run_command("status").stdout)
    assert "not yet confirmed by front" in back.device.run_command("change", "Ada", "--resume").stderr
    back.device("change", "Bob", "--card=0:2")
    back.device("change", "Di", "--card=none", "--valid-until=2099-01-01")
    back.device.enrol_people(Cy=CY)
    front.device("change", "Di", "--card=0:5", "--valid-until=2099-12-31")
    assert back.present_card(1) == "granted: card"  # it decides from its own roster
    back.link.restore_link()

    people = assert_converged(site)
    assert list(people) == ["Ada", "Cy", "Di"] and people["Ada"]["suspended"]
    assert (people["Di"]["card"], people["Di"]["valid_until"]) == (None, "2099-01-01")
    assert lab.device.get_granted_name(CY) == "Cy" and len(site.list_records("samples")) == 6
    assert wait_until(lambda: lab.read_log("--event=granted"))[0]["door"] == "back"


def test_one_person_enrolled_at_two_doors_during_an_outage_is_reported(site):
    front, back = site.start_doors("front", "back")
    site.cluster.kill_server()
    front.device.enrol_people(Ada=ADA)
    back.device("enrol", "Person 1", *back.device.write_images(ADA, [4, 5, 6]))
    site.cluster.start_server()
    assert_converged(site)
    wait_until(
        lambda: all("Ada and Person 1 have the" in door.device("site", "status") for door in site.doors)
    )


@pytest.mark.parametrize("is_wiped", [False, True])
def test_revocation_arrives_within_5_s_of_the_servers_return(site, is_wiped):
    front, *others = site.start_doors("front", "back", "lab")
    front.device.enrol_people(Ada=ADA)
    site.wait_until_in_step()
    site.cluster.wipe_store() if is_wiped else site.cluster.kill_server()
    assert "not yet confirmed" in front.device.run_command("change", "Ada", "--suspend").stderr
    site.cluster.start_server()
    wait_until(lambda: all(is_suspended(door, "Ada") for door in others), timeout_seconds=5)


def test_doors_refill_a_wiped_store(site):
    front, back, lab = site.start_doors("front", "back", "lab")
    lab.stop_service()
    front.device.enrol_people(Ada=ADA, Bob=BOB)
    front.device("remove", "Bob")
    front.device("hours", "staff", "always")
    site.wait_until_in_step([front, back])
    site.cluster.wipe_store()
    front.stop_service("kill")
    site.cluster.start_server()
    lab.start_process()
    wait_until(lambda: "Ada" in lab.device.list_people())  # from the door that did not make the change
    front.start_process()
    [late] = site.start_doors("late")
    assert list(assert_converged(site)) == ["Ada"]
    assert late.device.get_granted_name(ADA) == "Ada" and "always" in late.device("hours")
    for door in site.doors:
        wait_until(lambda door=door: door.read_log("--event=hours"))
        assert [each["person"] for each in door.read_log("--event=enrolled")] == ["Ada", None]


def make_changes(door, prefix, stop_event, acknowledged):
    """Use the roster directly, to write as fast as the disk allows."""
    with door.open_roster() as roster:
        while not stop_event.wait(0.01):
            name = f"{prefix} {len(acknowledged)}"
            add_person(roster, name)
            acknowledged[name] = (
                len(acknowledged) % 2 and change_person(roster, name, suspended=True).suspended
            )


def run_while_changing(site, disturb_site):
    """Check that every change that was acknowledged during `disturb_site` reaches every door, once."""
    stop_event, acknowledged = threading.Event(), [{}, {}]
    threads = [
        threading.Thread(target=make_changes, args=(door, door.name, stop_event, each))
        for door, each in zip(site.doors, acknowledged, strict=False)
    ]
    for thread in threads:
        thread.start()
    try:
        disturb_site()
        wait_until(lambda: sum(map(len, acknowledged)) > 20)
    finally:
        stop_event.set()
        for thread in threads:
            thread.join()
    expected = acknowledged[0] | acknowledged[1]
    assert {name: each["suspended"] for name, each in assert_converged(site).items()} == expected
    for door in site.doors:
        wait_until(lambda door=door: len(door.read_log("--event=added")) >= len(expected))
        assert sorted(each["person"] for each in door.read_log("--event=added")) == sorted(expected)


def test_kills_in_mid_write_lose_nothing(site):
    doors, rng = site.start_doors("front", "back", "lab"), random.Random(1)

    def kill_each():
        for door in doors:
            time.sleep(rng.uniform(0.3, 1))
            door.stop_service("kill")
            door.start_process()
            time.sleep(rng.uniform(0.3, 1))
            site.cluster.kill_server()
            site.cluster.start_server()

    run_while_changing(site, kill_each)


@pytest.mark.parametrize("site", [3], indirect=True)
def test_cluster_loses_nothing_with_a_node(site):
    front, back, lab = site.start_doors("front", "back", "lab")

    def lose_first_node():  # to which every door is connected
        time.sleep(1)
        site.cluster.nodes[0].kill_server()
        time.sleep(2)

    run_while_changing(site, lose_first_node)
    site.cluster.nodes[0].wipe_store()
    site.cluster.nodes[0].start_server()
    site.wait_until_in_step()
    site.cluster.nodes[1].kill_server()
    front.device.enrol_people(Ada=ADA)
    site.wait_until_in_step()
    assert [door.device.get_granted_name(ADA) for door in (back, lab)] == ["Ada", "Ada"]


@pytest.mark.parametrize("site", [3], indirect=True)
def test_erasure_leaves_a_clusters_raft_logs(site):
    [front] = site.start_doors("front")
    front.device.enrol_people(Ada=ADA)
    site.wait_until_in_step()
    values = [
        record.value[-40:] for record in [*site.list_records("samples"), site.list_records("people")[-1]]
    ]

    def count_copies():
        time.sleep(2)
        return sum(
            read_all_bytes(node.store_directory).count(each) for node in site.cluster.nodes for each in values
        )

    assert count_copies() >= 3 * 4
    front.device("remove", "Ada")
    wait_until(
        lambda: not count_copies(), timeout_seconds=400
    )  # the server compacts every two or three minutes


def count_rejections(door, kind):
    entries = door.read_log(f"ignored records that were {kind}", f"--door={door.name}")
    return sum(int(each["detail"].rpartition(" ")[2]) * each["count"] for each in entries)


def test_altered_replayed_and_wrongly_keyed_records_change_nothing(site):
    front, back = site.start_doors("front", "back")
    front.device("add", "Ada", "--card=0:1")
    front.device("add", "Bob", "--card=0:2")
    site.wait_until_in_step()
    back.present_card(1)
    wait_until(lambda: front.read_log("--event=granted"))
    derive_name = site.read_cipher(front).derive_name
    ada_key, bob_key = (derive_name(each["id"]) for each in front.device.list_people().values())
    grants = {record.key: record.value for record in site.list_records("people")}
    old_membership = site.list_records("membership")[0].value
    front.device("change", "Ada", "--suspend")
    expected = assert_converged(site)

    altered = grants[ada_key][:-1] + bytes([grants[ada_key][-1] ^ 1])
    log_value = site.list_records("log")[-1].value
    injections = [
        ("replayed", "people", ada_key, grants[ada_key]),
        ("altered", "people", ada_key, altered),
        ("altered", "people", ada_key, grants[bob_key]),  # under another person's key
        ("altered", "people", "0" * 32, os.urandom(400)),  # as under another site key
        ("altered", "people", bob_key, b""),
        ("altered", "log", "entries", log_value[::-1]),
        ("replayed", "membership", MEMBERSHIP_KEY, old_membership),
        ("altered", "membership", MEMBERSHIP_KEY, os.urandom(400)),
    ]
    for kind, stream_name, key, value in injections:
        count = sum(count_rejections(door, kind) for door in site.doors)
        site.inject_value(stream_name, key, value)
        wait_until(
            lambda kind=kind, count=count: sum(count_rejections(door, kind) for door in site.doors) > count
        )
        assert assert_converged(site) == expected
        assert back.present_card(1) == "denied: suspended"

    count = count_rejections(front, "replayed")
    for record in site.list_records("log"):
        site.inject_value("log", record.key, record.value)
    wait_until(lambda: count_rejections(front, "replayed") > count)
    assert len(front.read_log("--event=granted")) == 1


def test_new_door_cannot_be_given_a_grant_from_before_its_invitation(site):
    [front] = site.start_doors("front")
    front.device("add", "Ada", "--card=0:1")
    front.device("add", "Bob", "--card=0:2")
    site.wait_until_in_step()
    grants = site.list_records("people")
    front.device("change", "Ada", "--suspend")
    front.device("remove", "Bob")
    site.wait_until_in_step()
    back = site.add_door(site.create_door("back"))
    front.stop_service()
    site.use_server(lambda streams: streams["people"].erase_values(">"))
    for record in grants:
        site.inject_value("people", record.key, record.value)
    back.start_process()
    wait_until(lambda: "Ada" in back.device.list_people())
    assert [back.present_card(card) for card in (1, 2)] == ["denied: suspended", "denied: unknown_card"]


def test_withheld_revocation_is_not_confirmed_and_lost_samples_are_sent_again(site):
    front, back = site.start_doors("front", "back")
    back.stop_service()
    front.device.enrol_people(Ada=ADA)
    site.wait_until_in_step([front])
    lost, altered, _ = site.list_records("samples")
    site.use_server(lambda streams: streams["samples"].erase_values(lost.key))
    site.inject_value("samples", altered.key, altered.value[::-1])
    back.start_process()
    wait_until(lambda: "Ada" in back.device.list_people() and back.device.count_sides("Ada").total() == 3)
    site.wait_until_in_step()

    back.stop_service()
    front.device("change", "Ada", "--suspend")
    site.wait_until_in_step([front])
    revocation = site.list_records("people")[-1]
    site.use_server(lambda streams: streams["people"].erase_values(revocation.key))
    back.start_process()
    wait_until(
        lambda: is_suspended(back, "Ada") or not any(e["is_confirmed"] for e in front.read_report()["doors"])
    )
    assert assert_converged(site)["Ada"]["suspended"]


def test_evicted_door_reads_no_later_change(site):
    front, back, stolen = site.start_doors("front", "back", "stolen")
    front.device.enrol_people(Ada=ADA)
    site.wait_until_in_step()
    old_cipher = site.read_cipher(stolen)
    back.stop_service()
    stolen.present_card(9)
    wait_until(lambda: front.read_log("--event=denied"))
    result = front.run_site_command("evict", "Stolen")
    assert result.exit_code == 0 and "not yet confirmed by back" in result.stderr
    site.doors.remove(stolen)
    front.device.enrol_people(Bob=BOB)
    back.device("add", "Cy")
    back.start_process()
    assert list(assert_converged(site)) == ["Ada", "Bob", "Cy"]
    assert back.device.get_granted_name(BOB) == "Bob"
    assert wait_until(lambda: back.read_log("--event=denied"))[0]["door"] == "stolen"

    wait_until(
        lambda: any(text in stolen.device.run_command("status").stdout for text in ("revoked", "evicted"))
    )
    assert list(stolen.device.list_people()) == ["Ada"]
    assert stolen.run_site_command("evict", "front").exit_code == 1
    # Even with the server's help, its keys open nothing.
    with stolen.open_roster() as roster:
        private_key = read_identity(roster).private_key
    assert open_membership(site.list_records("membership")[-1].value, private_key) is None
    samples = site.list_records("samples")
    assert len(samples) == 6 and not any(old_cipher.decrypt_value(each.value, each.key) for each in samples)
    assert get_name_prefix(old_cipher).encode() not in read_all_bytes(site.cluster.nodes[0].store_directory)
