import os
import random
import shutil
import stat
from datetime import timedelta

import pytest

from device.domain.errors import RosterError
from device.domain.time import get_utc_time
from device.operations.gallery_cache import GalleryCache
from device.operations.models import install_model
from device.operations.people import change_person, create_person, record_use, remove_person
from device.storage.roster import Roster
from device.storage.staging import STAGING_FILE_NAME
from tests.support import (
    ADA,
    BOB,
    CY,
    STATE_FILE_NAMES,
    build_packed_model,
    enrol_identity,
    execute_sql,
    get_iris_samples,
    get_starter_recogniser,
    read_all_bytes,
    run_retention,
)


def slice_fragments(*values, step=256):
    return [value[start : start + 16] for value in values for start in range(0, len(value) - 16, step)]


def read_encrypted_records(roster, person):
    queries = [f"SELECT sealed FROM {table} WHERE person = ?" for table in ("samples", "templates")]
    return [value for each in queries for (value,) in roster.database.fetch_rows(each, person.id)]


def test_no_sample_or_template_is_stored_in_plaintext(enrolled_roster, state_directory):
    sample, stored = get_iris_samples(ADA)[0], read_all_bytes(state_directory)
    distinctive = [
        fragment
        for fragment in slice_fragments(sample.to_bytes(), get_starter_recogniser().encode_sample(sample))
        if len(set(fragment)) > 4
    ]
    assert len(distinctive) > 20
    assert not any(fragment in stored for fragment in distinctive)


def test_state_directory_is_private(enrolled_roster, state_directory):
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode) for path in [state_directory, *state_directory.iterdir()]
    }
    assert modes == {"state": 0o700} | dict.fromkeys(STATE_FILE_NAMES, 0o600)


def test_removal_erases_records_from_the_database_and_the_staging_file(enrolled_roster, state_directory):
    install_model(enrolled_roster, build_packed_model(Cy=CY))
    fragments = read_encrypted_records(enrolled_roster, enrolled_roster.get_person("Cy"))
    enrol_identity(enrolled_roster, "Cy", CY, (4,))
    fragments = slice_fragments(
        *fragments, *read_encrypted_records(enrolled_roster, enrolled_roster.get_person("Cy"))
    )
    shutil.copyfile(state_directory / "roster.db", state_directory / STAGING_FILE_NAME)
    before = read_all_bytes(state_directory)
    remove_person(enrolled_roster, "Cy")
    after = read_all_bytes(state_directory)
    assert any(fragment in before for fragment in fragments)
    assert not any(fragment in after for fragment in fragments)


def test_removal_leaves_no_fragment_after_btree_rebalancing(state_directory):
    rng, enrolled, fragments = random.Random(4), {}, []  # with unpadded rows, this seed leaves one
    with Roster(state_directory) as roster, roster.database.begin_transaction():
        for number in range(1500):
            if enrolled and rng.random() < 0.45:
                name = rng.choice(list(enrolled))
                fragments.append(enrolled.pop(name))
                remove_person(roster, name)
            else:
                person = create_person(roster, str(number), str(number))
                roster.references.write_templates(person.id, "iris", [bytes(rng.randrange(30, 400))])
                enrolled[person.name] = read_encrypted_records(roster, person)[0][12:28]
    stored = read_all_bytes(state_directory)
    assert not any(fragment in stored for fragment in fragments)


def test_templates_do_not_decrypt_under_another_person_id(enrolled_roster, state_directory):
    ada, bob = enrolled_roster.list_people()
    subquery = "SELECT sealed FROM templates WHERE person = ?"
    execute_sql(
        state_directory, f"UPDATE templates SET sealed = ({subquery}) WHERE person = ?", bob.id, ada.id
    )
    assert enrolled_roster.references.read_templates(ada.id, "iris") is None
    assert GalleryCache(enrolled_roster).identify_samples("iris", get_iris_samples(BOB)[:1]).person == bob


def test_systemd_credential_keeps_the_key_out_of_the_state_directory(state_directory, tmp_path, monkeypatch):
    (tmp_path / "roster.key").write_bytes(os.urandom(32))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    with Roster(state_directory) as roster:
        enrol_identity(roster, "Ada", ADA)
        assert not (state_directory / "roster.key").exists()
    monkeypatch.delenv("CREDENTIALS_DIRECTORY")
    with Roster(state_directory) as roster:
        with pytest.raises(RosterError, match="key"):
            GalleryCache(roster).get_recogniser("iris")
        (state_directory / "roster.key").symlink_to(tmp_path / "roster.key")
        assert GalleryCache(roster).identify_samples("iris", get_iris_samples(ADA)[:1]).match.is_match


def test_retention_counts_from_the_last_use_even_if_the_clock_goes_back(enrolled_roster):
    bob = change_person(enrolled_roster, "Bob", retention_days=30)
    record_use(enrolled_roster, bob, get_utc_time() + timedelta(20))
    record_use(enrolled_roster, enrolled_roster.get_person("Bob"), get_utc_time() - timedelta(9000))
    run_retention(enrolled_roster, 20, 49)
    assert enrolled_roster.find_by_name("Bob")
    run_retention(enrolled_roster, 49, 51)
    assert [person.name for person in enrolled_roster.list_people()] == ["Ada"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file for another user")
def test_files_written_by_root_belong_to_the_directory_owner(state_directory):
    state_directory.mkdir()
    os.chown(state_directory, 4321, 4322)
    with Roster(state_directory) as roster:
        enrol_identity(roster, "Ada", ADA)
        with roster.database.begin_transaction():
            enrol_identity(roster, "Bob", BOB)
            owners = {
                path.name: (path.stat().st_uid, path.stat().st_gid) for path in state_directory.iterdir()
            }
    assert owners == dict.fromkeys([*STATE_FILE_NAMES, "roster.db-journal"], (4321, 4322))
