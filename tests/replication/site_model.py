"""Three real doors under random operations, each checked against the oracle after every operation."""

import random
import shutil
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import count, permutations
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from device.domain.errors import EnrolmentError
from device.domain.modality import Modality
from device.domain.person_state import resolve_fields
from device.operations import export, merge, people, restore, retention
from device.operations.conflicts import list_conflicts
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.gallery_cache import GalleryCache, read_samples
from device.operations.template_encoder import TemplateEncoder, activate_model
from device.storage.roster import Roster
from tests.fake_doors import render_frame
from tests.fake_recogniser import build_model
from tests.replication.oracle import DEFAULTS, STRICTNESS, Knowledge
from tests.support import PASSPHRASE

START_TIME = datetime(2027, 1, 1, tzinfo=UTC)
CLOCK_ERRORS = [timedelta(days) for days in (0, -20_000, -1, 1, 4000)]
MAX_PERSON_COUNT = 3  # so few that doors often change the same field of the same person
# So few names and cards that they often collide.
VALUES = {
    "name": ["Ada", "Bob", "Cy", "Dee", "Eve"],
    "consent": [None, "form", "email"],
    "retention_days": [None, 30, 90],
    "group": [None, None, "staff", "cleaners"],
    "valid_from": [None, date(2026, 1, 1), date(2027, 6, 1)],
    "valid_until": [None, date(2027, 7, 1), date(2029, 1, 1)],
    "suspended": [False, True],
    "card": [None, 1, 2, 3],
}


class Archive(NamedTuple):
    path: Path
    knowledge: dict
    people: dict


class Door:
    def __init__(self, directory):
        self.directory, self.clock_error = directory, timedelta()
        self.knowledge = defaultdict(Knowledge)  # by person id
        self.backups = []
        self.open_roster()

    def open_roster(self):
        """The galleries last until the next call, as those of a running service do."""
        self.roster = Roster(self.directory)
        self.galleries = GalleryCache(self.roster)

    def read_people(self):
        return {person.id: person for person in self.roster.list_people()}

    def read_biometrics(self, person_id):
        return {
            (modality, int(sample.pixels[0, 0]))
            for modality in Modality
            for sample in read_samples(self.roster, modality, person_id)
        }

    def create_samples(self, modality, identity):
        return self.galleries.get_recogniser(modality).preprocessor.extract_samples(render_frame(identity))

    def read_states(self, person_ids):
        """Leave out `edited` and `digests`, which decide nothing about an enrolled person's access."""
        states = map(self.roster.states.read_state, person_ids)
        return {
            state.id: (replace(state, edited=START_TIME, digests=frozenset()), self.read_biometrics(state.id))
            for state in states
        }

    def assert_matches_oracle(self):
        enrolled = self.read_people()
        assert enrolled.keys() == {key for key, each in self.knowledge.items() if each.is_enrolled}
        for person in enrolled.values():
            knowledge = self.knowledge[person.id]
            claimed = resolve_fields(self.roster.states.read_state(person.id))
            others = [other for other in enrolled.values() if other.id != person.id]
            expected = dict(claimed)
            if any(other.name == claimed["name"] for other in others):
                expected["name"] = f"{claimed['name']} ({person.id[:6]})"
            if any(other.card == claimed["card"] for other in others):
                expected["card"] = None
            assert bool(list_conflicts(self.roster)) or expected == claimed
            for name in DEFAULTS:
                assert claimed[name] in knowledge.list_allowed_values(name), (name, person)
                assert getattr(person, name) == expected[name], (name, person)
            assert self.read_biometrics(person.id) == knowledge.biometrics

    def assert_identifies(self, biometrics):
        owners = {each: key for key, known in self.knowledge.items() for each in known.biometrics}
        for modality, identity in biometrics:
            best = self.galleries.identify_samples(modality, self.create_samples(modality, identity))
            person_id = best.person.id if best and best.match.is_match else None
            assert person_id == owners.get((modality, identity))


class Site:
    """`now` stands in for `datetime.now`: it reads the clock of the door that is being operated."""

    def __init__(self, directory, seed):
        self.directory, self.rng = directory, random.Random(seed)
        self.doors = [Door(directory / name) for name in "ABC"]
        self.exports, self.biometrics = [], []
        self._current_door, self._serials = self.doors[0], count()

    def now(self, _time_zone=None):
        return START_TIME + timedelta(seconds=next(self._serials)) + self._current_door.clock_error

    def install_models(self):
        for door in self.doors:
            for modality in Modality:
                activate_model(door.roster, TemplateEncoder(build_model(modality).to_bytes()))

    def close(self):
        for door in self.doors:
            door.roster.close()

    def run_random_operation(self):
        door = self._current_door = self.rng.choice(self.doors)
        enrolled = list(door.read_people().values())
        person = self.rng.choice(enrolled) if enrolled else None
        known_count = len({key for each in self.doors for key in each.read_people()})
        weights = {
            self._enrol_person: 12 * (known_count < MAX_PERSON_COUNT),
            self._edit_person: 30 * bool(person),
            self._enrol_biometric: 16 * bool(person),
            self._remove_person: 1 * bool(person),
            self._evict_people: 10 * any(each.retention_days for each in enrolled),
            self._export_people: 8,
            self._merge_old_export: 14 * bool(self.exports),
            self._merge_new_export: 20,
            self._write_backup: 6,
            self._restore_on_same_door: 6 * bool(door.backups),
            self._restore_on_new_card: 2 * bool(door.backups),
            self._set_clock: 5,
        }
        [operation] = self.rng.choices(list(weights), list(weights.values()))
        print(door.directory.name, operation.__name__, person and person.id[:6])
        operation(door, person)
        door.assert_matches_oracle()
        door.assert_identifies(self.rng.sample(self.biometrics, min(len(self.biometrics), 2)))

    def assert_doors_converge(self):
        """Exchange everything in two random orders, from the same start."""
        self._rename_namesakes()
        original_doors, outcomes = self.doors, []
        person_ids = {key for door in self.doors for key in door.knowledge}
        self.close()
        for order_index in range(2):
            self.doors = [self._copy_door(door, order_index) for door in original_doors]
            for _ in range(2):
                for door, source in self.rng.sample(list(permutations(self.doors, 2)), 6):
                    self._current_door = door
                    self._merge_export(door, self._write_export(source, source.read_people()))
            for door in self.doors:
                door.assert_matches_oracle()
                door.assert_identifies(self.biometrics)
                outcomes.append(door.read_states(person_ids))
            self.close()
        assert all(outcome == outcomes[0] for outcome in outcomes), outcomes

    def _copy_door(self, door, order_index):
        copy = Door(shutil.copytree(door.directory, self.directory / f"{door.directory.name}{order_index}"))
        copy.knowledge, copy.clock_error = door.knowledge.copy(), door.clock_error
        return copy

    def _rename_namesakes(self):
        """A door refuses a new person with a name that it has, until an operator renames one of them."""
        owners = defaultdict(set)
        for door in self.doors:
            for person_id, knowledge in door.knowledge.items():
                for change in knowledge.list_latest_changes("name"):
                    owners[change.value].add(person_id)
        for person_id in sorted({key for ids in owners.values() if len(ids) > 1 for key in ids}):
            for door in self.doors:
                if person := door.roster.find_by_id(person_id):
                    self._change_person(door, person, {"name": person_id})

    def _enrol_person(self, door, _person):
        used_names = {person.name for person in door.read_people().values()}
        if names := [name for name in VALUES["name"] if name not in used_names]:
            self._store_biometric(door, self.rng.choice(names), "match")

    def _enrol_biometric(self, door, person):
        self._store_biometric(door, person.name, self.rng.choice(["other-side", "replace", "replace"]))

    def _store_biometric(self, door, name, on_existing):
        biometric = modality, _ = self.rng.choice(list(Modality)), len(self.biometrics) + 1
        self.biometrics.append(biometric)
        samples, options = (
            {modality: door.create_samples(*biometric)},
            EnrolmentOptions(on_existing=on_existing),
        )
        person = enrol_samples(door.galleries, name, samples, options).person
        knowledge = door.knowledge[person.id]
        if not knowledge.is_enrolled:
            knowledge = knowledge.apply_edit({"name": name})
        is_replacing = on_existing == "replace"
        door.knowledge[person.id] = knowledge.apply_enrolment(biometric, is_replacing=is_replacing)

    def _edit_person(self, door, person):
        field_names = self.rng.sample(list(VALUES), self.rng.randint(1, 4))
        with suppress(EnrolmentError):  # the name or the card is someone else's
            self._change_person(door, person, {name: self.rng.choice(VALUES[name]) for name in field_names})

    def _change_person(self, door, person, values):
        print("   ", values)
        people.change_person(door.roster, person.name, **values)
        door.knowledge[person.id] = door.knowledge[person.id].apply_edit(values)

    def _remove_person(self, door, person):
        people.remove_person(door.roster, person.name)
        door.knowledge[person.id] = Knowledge(is_removed=True)

    def _evict_people(self, door, _person):
        expiring = [person for person in door.read_people().values() if person.retention_days]
        for _ in range(3):  # start the timer, announce the expiry, and erase
            retention.add_running_time(door.roster, 100 * retention.DAY_SECONDS)
            retention.expire_people(door.roster, self.now())
        for person in expiring:  # one who inherits a withheld name or card gets a new period
            if not door.roster.find_by_id(person.id):
                door.knowledge[person.id] = door.knowledge[person.id].keep_revocations()

    def _export_people(self, door, _person):
        selected = {key: person for key, person in door.read_people().items() if self.rng.random() < 0.7}
        self._write_export(door, selected)

    def _write_export(self, door, selected):
        path = self.directory / f"{next(self._serials)}.earis"
        export.export_people(door.roster, list(selected.values()), path, PASSPHRASE)
        knowledge = {
            key: each for key, each in door.knowledge.items() if key in selected or not each.is_enrolled
        }
        self.exports.append(Archive(path, knowledge, selected))
        return self.exports[-1]

    def _merge_old_export(self, door, _person):
        self._merge_export(door, self.rng.choice(self.exports))

    def _merge_new_export(self, door, _person):
        source = self.rng.choice([other for other in self.doors if other is not door])
        self._merge_export(door, self._write_export(source, source.read_people()))

    def _merge_export(self, door, archive):
        print("   ", archive.path.name)
        merge.merge_people(door.roster, archive.path, PASSPHRASE)
        enrolled = door.read_people()
        other_names = {person.name for key, person in enrolled.items() if key not in archive.people}
        for person_id, remote in archive.knowledge.items():
            local = door.knowledge[person_id]
            merged = local.merge_knowledge(remote)
            is_left_out = not local.is_enrolled and person_id not in enrolled
            if is_left_out and other_names.intersection(merged.list_allowed_values("name")):
                merged = merged.keep_revocations()
            door.knowledge[person_id] = merged

    def _write_backup(self, door, _person):
        path = self.directory / f"{next(self._serials)}.backup"
        export.write_backup(door.roster, path, PASSPHRASE)
        door.backups.append(Archive(path, dict(door.knowledge), door.read_people()))

    def _restore_on_new_card(self, door, person):
        door.roster.close()
        shutil.rmtree(door.directory)
        door.knowledge.clear()
        door.open_roster()
        self._restore_on_same_door(door, person)

    def _restore_on_same_door(self, door, _person):
        backup = self.rng.choice(door.backups)
        print("   ", backup.path.name)
        assert restore.restore_backup(door.directory, backup.path, PASSPHRASE, replace=True).is_applied
        for key in {*door.knowledge, *backup.knowledge}:
            door.knowledge[key] = door.knowledge[key].restore_backup(backup.knowledge.get(key, Knowledge()))
        for person in door.read_people().values():  # later grants are lost
            for name in STRICTNESS.keys() - {"card"}:
                get_strictness, old_value = STRICTNESS[name], getattr(backup.people[person.id], name)
                assert get_strictness(getattr(person, name)) >= get_strictness(old_value)

    def _set_clock(self, door, _person):
        door.clock_error = self.rng.choice(CLOCK_ERRORS)
