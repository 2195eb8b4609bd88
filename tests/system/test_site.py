"""What an operator does at a site of three real services."""

import time
from statistics import median

import pytest

from tests.support import ADA, ADA_RIGHT, BOB, build_negated_model, read_all_bytes, wait_until
from tests.system.site import Site


@pytest.fixture
def site(tmp_path, eyes, monkeypatch):
    """A change returns once the other doors have confirmed it, even on a stalled machine."""
    monkeypatch.setattr("device.service.site_status.CONFIRMATION_TIMEOUT_SECONDS", 60)
    with Site(tmp_path, eyes) as site:
        yield site
        for door in site.doors:
            assert "Traceback" not in door.read_journal(), door.read_journal()


def test_person_is_enrolled_suspended_and_erased_at_every_door(site, eyes):
    front, back, lab = site.start_doors("front", "back", "lab")
    lab.device.install_model(build_negated_model())
    result = front.device.run_command("enrol", "Alice Example", *eyes["enrolment"])
    assert "confirmed by back" in result.stderr and "not yet" not in result.stderr
    front.device("change", "Alice Example", "--card=12:3456")
    for door in (back, lab):
        door.present_images("member", "granted")
    wait_until(lambda: {each["door"] for each in front.read_log("--event=granted")} == {"back", "lab"})
    assert front.device.list_people()["Alice Example"]["last_used"]
    assert "DOOR" in front.device("log") and "back" not in front.device(
        "log", "--door=LAB", "--event=granted"
    )

    back.device("change", "Alice Example", "--suspend")
    assert [door.present_card(12 << 16 | 3456) for door in site.doors] == ["denied: suspended"] * 3
    wait_until(lambda: len(lab.read_log("--person=Alice Example", "--event=denied")) >= 3)

    store_directory = site.cluster.nodes[0].store_directory
    person_key = site.read_cipher(front).derive_name(front.device.list_people()["Alice Example"]["id"])
    records = [
        *site.list_records("samples"),
        *(r for r in site.list_records("people") if r.key == person_key),
    ]
    stored = read_all_bytes(store_directory)
    assert len(records) == 4 and all(each.value in stored for each in records)
    assert b"Alice" not in stored
    lab.device("remove", "Alice Example")
    site.wait_until_in_step()
    stored = read_all_bytes(store_directory)
    assert not site.list_records("samples") and not any(each.value[-40:] in stored for each in records)
    [late] = site.start_doors("late")  # reads the whole stream, and so shows what the site key can decrypt
    wait_until(lambda: len(late.read_log("--event=granted")) >= 2)
    for door in site.doors:
        assert door.device.list_people() == {}
        assert b"Alice" not in read_all_bytes(door.device.state_directory)


def test_suspension_reaches_every_door_within_a_second(site):
    front, *others = site.start_doors("front", "back", "lab")
    front.device("add", "Ada", "--card=0:1")
    durations = []
    for _ in range(5):
        front.device("change", "Ada", "--resume")
        assert [door.present_card(1) for door in others] == ["granted: card"] * 2
        started_at = time.monotonic()
        front.device("change", "Ada", "--suspend")
        durations.append(time.monotonic() - started_at)
        assert [door.present_card(1) for door in others] == ["denied: suspended"] * 2
    assert median(durations) < 1  # benchmarks/site_scaling.py reports the slowest


def test_hours_door_limits_and_lockdown_are_shared(site):
    front, back, lab = site.start_doors("front", "back", "lab")
    front.device("add", "Ada", "--card=0:1", "--group=staff")
    assert "front, lab" in back.device("hours", "staff", "always", "--doors", "Lab, front")
    assert [door.present_card(1) for door in site.doors] == [
        "granted: card",
        "denied: other_door",
        "granted: card",
    ]
    assert "no door 'roof'" in back.device.expect_failure("hours", "staff", "--doors=roof")
    lab.device("hours", "staff", "--doors=all")
    assert back.present_card(1) == "granted: card"

    back.device("access", "lockdown")
    lab.device("access", "open")
    assert "whole site" in front.device("access", "lockdown", "--site")
    assert [door.present_card(1) for door in site.doors] == ["denied: lockdown"] * 3
    for arguments in (["access", "normal"], ["access", "open"], ["unlock"], ["site", "leave", "--yes"]):
        lab.device.expect_failure(*arguments)
    lab.link.cut_link()
    lab.stop_service("kill")
    lab.start_process()
    assert lab.present_card(1) == "denied: lockdown"
    lab.link.restore_link()
    front.device("access", "normal", "--site")
    site.wait_until_in_step()
    assert [door.device("access").split(",")[0].strip() for door in site.doors] == [
        "normal",
        "lockdown",
        "normal",
    ]


def test_joined_rosters_report_and_combine_duplicates(site):
    front, back = site.create_door("front"), site.create_door("back")
    front.device.enrol_people(Ada=ADA, Bob=BOB)
    front.device("change", "Ada", "--suspend")
    front.device("add", "Cy", "--card=0:3")
    back.device("enrol", "A. Lovelace", *back.device.write_images(ADA, [4, 5, 6]))
    back.device("enrol", "A. Lovelace", "--other-side", *back.device.write_images(ADA_RIGHT))
    back.device("change", "A. Lovelace", "--card=0:1")
    back.device("add", "Cyril", "--card=0:3")
    for door in (front, back):
        site.add_door(door).start_process()
    site.start_doors("lab")

    for door in site.doors:
        wait_until(lambda door=door: "Cy and Cyril have the same" in door.device("status"))
        assert "A. Lovelace and Ada have the same" in door.device("status")
        assert door.present_card(1) == "denied: suspended"  # the second record outlasts no revocation
    back.device("site", "combine", "Cy", "Cyril")
    front.device("site", "combine", "--all")
    front.device("change", "Ada", "--resume")
    site.wait_until_in_step()
    for door in site.doors:
        assert list(door.device.list_people()) == ["Ada", "Bob", "Cy"]
        assert [door.device.get_granted_name(each) for each in (ADA, ADA_RIGHT)] == ["Ada", "Ada"]
        assert [door.present_card(card) for card in (1, 3)] == ["granted: card"] * 2
        assert "have the same" not in door.device("status")


def test_person_whom_only_one_of_two_joined_rosters_has_removed_is_suspended(site):
    front, back = site.create_door("front"), site.create_door("back")
    for door, removed_name in [(front, "Ada"), (back, "Bob")]:
        door.device("add", "Ada")
        door.device("add", "Bob")
        door.device("remove", removed_name)
    site.add_door(front).start_process()
    site.wait_until_in_step()
    site.add_door(back).start_process()
    site.wait_until_in_step()
    for door in site.doors:
        assert [each["suspended"] for each in door.device.list_people().values()] == [True, True]
        assert "Ada may be someone who was erased" in door.device("status")


def test_restored_door_stays_in_the_site_and_catches_up(site):
    front, back = site.start_doors("front", "back")
    front.device.enrol_people(Ada=ADA)
    back.device("backup", site.directory / "back.backup", back.device.passphrase_option)
    front.device.enrol_people(Bob=BOB)
    front.device("change", "Ada", "--suspend")
    back.device("restore", "--replace", site.directory / "back.backup", back.device.passphrase_option)
    wait_until(lambda: "Bob" in back.device.list_people())
    site.wait_until_in_step()
    assert back.device.get_granted_name(BOB) == "Bob"
    assert all(door.device.list_people()["Ada"]["suspended"] for door in site.doors)
    wait_until(lambda: front.read_log("--event=restored"))
    wait_until(lambda: [len(door.read_log("--event=enrolled")) for door in site.doors] == [2, 2])


def test_join_is_checked_against_hours_that_are_later_than_the_invitation(site):
    [front], back = site.start_doors("front"), site.create_door("back")
    front.run_site_command("invite", site.invitation_path)
    front.device("hours", "staff", "always")
    site.wait_until_in_step()
    back.device("hours", "staff", "mon 05:00-07:00")
    assert "group staff: " in back.run_site_command("join", "back", site.invitation_path).stderr
    back.device("hours", "staff", "always")
    site.cluster.wipe_store()
    front.stop_service()
    site.cluster.start_server()
    assert back.run_site_command("join", "back", site.invitation_path).exit_code == 0


def test_log_retention_applies_to_the_servers_copy(site):
    site.start_doors("front", site_settings="[log]\nretention_days = 3")

    async def read_max_age(streams):
        return (await streams["log"]._jetstream.stream_info(streams["log"].name)).config.max_age

    wait_until(lambda: site.use_server(read_max_age) == 3 * 86_400)


def test_set_up_mistakes_are_named(site):
    [front] = site.start_doors("front")
    back = site.create_door("back")
    assert "in no site" in back.device.expect_failure("site", "status")
    assert (
        "already" in front.run_site_command("create", "x", "--server-file", site.cluster.server_file).stderr
    )
    assert "cannot evict itself" in front.run_site_command("evict", "front").stderr
    assert "no door 'roof'" in front.run_site_command("evict", "roof").stderr
    front.run_site_command("invite", site.invitation_path)
    assert "has a door 'Front'" in back.run_site_command("join", "Front", site.invitation_path).stderr
    assert "no comma" in back.run_site_command("join", "a,b", site.invitation_path).stderr
    (back.device.directory / "passphrase").write_text("another long passphrase")
    assert "passphrase is wrong" in back.run_site_command("join", "back", site.invitation_path).stderr

    (back.device.directory / "passphrase").write_text((front.device.directory / "passphrase").read_text())
    back.start_process()
    assert "restart" in back.run_site_command("join", "back", site.invitation_path).stdout
    wait_until(lambda: "without [site]" in back.device.run_command("status").stdout)
    assert "whole site" in back.device("access", "lockdown", "--site")
    back.device("access", "normal", "--site")
    back.stop_service()
    back.start_process()  # with the table that `join` has added
    site.wait_until_in_step([front, back])
    back.device("site", "leave", "--yes")
    wait_until(lambda: "in no site" in back.device.run_command("status").stdout)
