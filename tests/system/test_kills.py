"""Commands killed at random moments: the roster opens, with every acknowledged change and no partial one."""

import os
import random
import shutil
import signal
import time
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import pytest
from msgspec.structs import replace

from device.domain.modality import Modality
from device.operations.template_encoder import TemplateEncoder
from device.storage import database
from device.storage.roster import Roster
from device.storage.schema import FORMAT_VERSION
from device.storage.staging import STAGING_FILE_NAME
from tests.fake_doors import export_people, merge_door, merge_file, write_backup
from tests.support import DeviceCli, build_negated_model, execute_sql, get_starter_recogniser

# 500 in all.
EDIT_KILL_COUNT, MIGRATION_KILL_COUNT, MERGE_KILL_COUNT, RESTORE_KILL_COUNT = 260, 80, 80, 80
IDENTITIES = range(1, 7)
JOURNAL_FILE_NAME = "roster.db-journal"
FORMATS = Path(__file__).parents[1] / "compatibility/formats"

# The other threads are idle BLAS workers.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
load_encoder = cache(TemplateEncoder)


class PersonContents(NamedTuple):
    is_suspended: bool
    reference_count: int


class Contents(NamedTuple):
    people: dict[str, PersonContents]
    recipe: str
    log_entry_count: int


@pytest.fixture(autouse=True)
def prepare_for_forks(monkeypatch):
    cv2.setNumThreads(0)  # a thread pool does not survive a fork
    monkeypatch.setattr("device.storage.archive.SCRYPT_COST", 16)
    monkeypatch.setattr(database, "BATCH_SECONDS", 0)  # a few people make several batches
    monkeypatch.setattr(database, "BATCH_PAUSE_SECONDS", 0)


@pytest.fixture
def device(tmp_path):
    return DeviceCli(tmp_path / "door")


@cache
def encode_references(model_content, references):
    return load_encoder(model_content).encode_references(dict(references))


def read_contents(device):
    """Also assert that everyone's templates are complete, and from the active model."""
    with Roster(device.state_directory) as roster:
        assert roster.database.fetch_rows("PRAGMA integrity_check") == [("ok",)]
        people = roster.list_people()
        model_content = roster.models.read_content(roster.models.list_models("iris")[0]) or Modality.IRIS
        stored = {person.id: roster.references.read_references(person.id, "iris") for person in people}
        assert dict(roster.references.iter_templates("iris")) == {
            key: encode_references(model_content, tuple(each.items())) for key, each in stored.items()
        }
        # It can be written, and a write clears any stale journal.
        roster.values.write_value("probe", time.time())
        return Contents(
            {person.name: PersonContents(person.suspended, len(stored[person.id])) for person in people},
            load_encoder(model_content).recogniser.model.recipe,
            len(roster.log.search_entries()),
        )


def reset_state(device, source_directory):
    shutil.rmtree(device.state_directory, ignore_errors=True)
    shutil.copytree(source_directory, device.state_directory)


class CommandKiller:
    """Runs commands in child processes. The first of each kind is timed instead of killed."""

    def __init__(self, device, trigger_file_name=JOURNAL_FILE_NAME):
        self.rng, self.kill_counts = random.Random(0), Counter()
        self._device, self._trigger_path = device, device.state_directory / trigger_file_name
        self._seconds = {}  # by command: the time before the first write, and the time after it

    def run_command(self, *arguments):
        """Return whether the command was killed, and whether it left the trigger file behind."""
        if not (child := os.fork()):
            try:
                os._exit(self._device.run_command(*arguments).exit_code)
            finally:
                os._exit(1)
        start = time.monotonic()
        if seconds := self._seconds.get(arguments[0]):
            self._kill_child(child, *seconds)
        else:
            self._wait_for_trigger(child)
        trigger_time = time.monotonic()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        self._seconds.setdefault(arguments[0], (trigger_time - start, time.monotonic() - trigger_time))
        assert code in (0, -signal.SIGKILL)
        return code != 0, self._trigger_path.exists()

    def assert_killed_during(self, *commands):
        print(sorted(self.kill_counts.items()))
        assert all(self.kill_counts[command, "during"] for command in commands)

    def _kill_child(self, child, start_seconds, write_seconds):
        if self.rng.random() < 0.25:
            time.sleep(self.rng.uniform(0, start_seconds + write_seconds))
        else:  # a transaction may take a small share of the command's time, so short delays are likelier
            self._wait_for_trigger(child)
            time.sleep(write_seconds * self.rng.random() ** 2)
        os.kill(child, signal.SIGKILL)

    def _wait_for_trigger(self, child):
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while not self._trigger_path.exists() and not os.waitid(os.P_PID, child, flags):
            time.sleep(0.0001)


def choose_edit(device, before, rng):
    """Return a command, and the expected contents after it."""
    after = before._replace(log_entry_count=before.log_entry_count + 1)
    if rng.random() < 1 / 3:
        recipe = "negated" if before.recipe == "plain" else "plain"
        return ["install", device.directory / recipe], after._replace(recipe=recipe)
    identity = rng.choice(IDENTITIES)
    name, people = str(identity), dict(before.people)
    if people.pop(name, None):
        return ["remove", name], after._replace(people=people)
    people[name] = PersonContents(False, 3)
    return ["enrol", name, *device.write_images(identity)], after._replace(people=people)


def test_killed_edit_is_applied_whole_or_not_at_all(device):
    plain_model = replace(get_starter_recogniser().model, recipe="plain")
    (device.directory / "plain").write_bytes(plain_model.to_bytes())
    (device.directory / "negated").write_bytes(build_negated_model().to_bytes())
    device("install", device.directory / "plain")
    killer, before = CommandKiller(device), read_contents(device)
    while killer.kill_counts.total() < EDIT_KILL_COUNT:
        arguments, after = choose_edit(device, before, killer.rng)
        is_killed, is_writing = killer.run_command(*arguments)
        actual = read_contents(device)
        assert actual in ([before, after] if is_killed else [after])
        phase = "after" if actual == after else "during" if is_writing else "before"
        killer.kill_counts[arguments[0], phase] += is_killed
        before = actual
    killer.assert_killed_during("enrol", "remove", "install")


def test_killed_migration_leaves_either_format_whole(device):
    killer, contents = CommandKiller(device), {}
    for version in range(1, FORMAT_VERSION):
        reset_state(device, FORMATS / f"{version}/state")
        before = read_contents(device)
        device("change", "Ada", "--suspend")
        contents[version] = before, read_contents(device)
    while killer.kill_counts.total() < MIGRATION_KILL_COUNT:
        version = killer.rng.choice(list(contents))
        before, after = contents[version]
        reset_state(device, FORMATS / f"{version}/state")
        is_killed, is_writing = killer.run_command("change", "Ada", "--suspend")
        device("list")  # rolls back a journal, and does not migrate
        is_migrated = execute_sql(device.state_directory, "PRAGMA user_version") == [(FORMAT_VERSION,)]
        assert read_contents(device) in ([before, after] if is_killed else [after])
        phase = "after" if is_migrated else "during" if is_writing else "before"
        killer.kill_counts["migration", phase] += is_killed
    killer.assert_killed_during("migration")


def test_killed_merge_applies_revocations_first_and_a_second_run_completes_it(device, tmp_path):
    source = DeviceCli(tmp_path / "source")
    source.enrol_people(Removed=1, Suspended=2, Replaced=3)
    merge_door(device, source)
    source("remove", "Removed")
    source("change", "Suspended", "--suspend")
    source("enrol", "Replaced", "--replace", *source.write_images(4, [0, 1]))
    source.enrol_people(New=5, Newer=6)
    path, before = export_people(source, "--all"), read_contents(device)
    original_directory = shutil.copytree(device.state_directory, tmp_path / "original")
    merge_file(device, path)
    killer, after = CommandKiller(device), read_contents(device)
    assert after.people == read_contents(source).people

    steps = [before.people]
    for name, contents in [
        ("Replaced", PersonContents(False, 0)),
        ("Suspended", after.people["Suspended"]),
        ("Removed", None),
        *((name, after.people[name]) for name in ("New", "Newer", "Replaced")),
    ]:
        steps.append({key: each for key, each in (steps[-1] | {name: contents}).items() if each})
    while killer.kill_counts.total() < MERGE_KILL_COUNT:
        reset_state(device, original_directory)
        is_killed, is_writing = killer.run_command("merge", path, device.passphrase_option)
        actual = read_contents(device)
        assert actual.people in (steps if is_killed else [after.people])
        assert actual.log_entry_count == before.log_entry_count + steps.index(actual.people)
        phase = "after" if actual == after else "during" if is_writing or actual != before else "before"
        killer.kill_counts["merge", phase] += is_killed
        if phase == "during":
            assert merge_file(device, path).exit_code == 0
            assert read_contents(device) == after
    killer.assert_killed_during("merge")


def test_killed_restore_leaves_the_old_roster_or_the_new(device, tmp_path):
    device.enrol_people(Removed=1, Suspended=2)
    arguments = ["restore", write_backup(device), "--replace", device.passphrase_option]
    device("remove", "Removed")
    device("change", "Suspended", "--suspend")
    device.enrol_people(Lost=3)
    killer, before = CommandKiller(device, STAGING_FILE_NAME), read_contents(device)
    after = Contents({"Suspended": PersonContents(True, 3)}, before.recipe, before.log_entry_count + 1)
    original_directory = shutil.copytree(device.state_directory, tmp_path / "original")
    while killer.kill_counts.total() < RESTORE_KILL_COUNT:
        reset_state(device, original_directory)
        is_killed, is_staging = killer.run_command(*arguments)
        actual = read_contents(device)
        assert actual in ([before, after] if is_killed else [after])
        phase = "after" if actual == after else "during" if is_staging else "before"
        killer.kill_counts["restore", phase] += is_killed
        if is_staging:  # the abandoned file holds samples, so it must not outlast an erasure
            device("remove", "Suspended")
            assert not list(device.state_directory.glob(f"*{STAGING_FILE_NAME}*"))
    killer.assert_killed_during("restore")
