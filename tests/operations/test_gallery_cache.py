"""The service's gallery cache, while commands change the roster through another connection."""

import shutil

import pytest

from device.domain.errors import EnrolmentError, RosterError
from device.operations.enrolment import EnrolmentOptions, enrol_samples
from device.operations.export import write_backup
from device.operations.gallery_cache import GalleryCache
from device.operations.models import install_model
from device.operations.people import change_person, remove_person
from device.operations.restore import restore_backup
from device.storage.roster import Roster
from tests.support import (
    ADA,
    BOB,
    CY,
    PASSPHRASE,
    build_fake_ear_model,
    build_negated_model,
    enrol_identity,
    get_iris_samples,
)


@pytest.fixture
def service_cache(enrolled_roster, state_directory):
    with Roster(state_directory, timeout_seconds=0) as service_roster:
        galleries = GalleryCache(service_roster)
        assert list_matched_names(galleries) == ["Ada", "Bob"]
        yield galleries


def list_matched_names(galleries):
    candidates = [
        galleries.identify_samples("iris", get_iris_samples(identity, (3,))) for identity in (ADA, BOB, CY)
    ]
    return [each.person.name for each in candidates if each and each.match.is_match]


def test_changes_apply_immediately_and_only_new_templates_are_read(
    enrolled_roster, service_cache, monkeypatch
):
    with service_cache.lock_galleries(["iris"]) as [gallery]:
        added, add = [], gallery.add_templates
    monkeypatch.setattr(
        gallery, "add_templates", lambda name, templates: (added.append(name), add(name, templates))
    )
    cy = enrol_identity(enrolled_roster, "Cy", CY)
    remove_person(enrolled_roster, "Bob")
    change_person(enrolled_roster, "Ada", name="Countess")
    assert list_matched_names(service_cache) == ["Countess", "Cy"]
    assert (added, len(gallery)) == ([cy.id], 6)


def test_installed_model_is_loaded(enrolled_roster, service_cache):
    install_model(enrolled_roster, build_negated_model())
    assert list_matched_names(service_cache) == ["Ada", "Bob"]
    assert service_cache.get_recogniser("iris").model.recipe == "negated"


def test_uncommitted_write_neither_blocks_nor_affects_matching(enrolled_roster, service_cache):
    with enrolled_roster.database.begin_transaction():
        install_model(enrolled_roster, build_negated_model())
        remove_person(enrolled_roster, "Bob")
        assert list_matched_names(service_cache) == ["Ada", "Bob"]
    assert list_matched_names(service_cache) == ["Ada"]


def test_corrupt_roster_raises_until_restored(enrolled_roster, service_cache, state_directory, tmp_path):
    write_backup(enrolled_roster, tmp_path / "backup", PASSPHRASE)
    (state_directory / "roster.db").write_bytes(b"")
    with pytest.raises(RosterError):
        list_matched_names(service_cache)
    (state_directory / "roster.db").unlink()
    with pytest.raises(RosterError):
        service_cache.roster.is_empty()
    restore_backup(state_directory, tmp_path / "backup", PASSPHRASE)
    assert list_matched_names(service_cache) == ["Ada", "Bob"]


def test_roster_overwritten_with_an_older_copy_is_reloaded(
    enrolled_roster, service_cache, state_directory, tmp_path
):
    shutil.copyfile(state_directory / "roster.db", tmp_path / "copy")
    remove_person(enrolled_roster, "Bob")
    assert list_matched_names(service_cache) == ["Ada"]
    shutil.copyfile(tmp_path / "copy", state_directory / "roster.db")
    assert list_matched_names(service_cache) == ["Ada", "Bob"]


def test_enrolment_that_fails_in_its_second_modality_stores_nothing(enrolled_roster, service_cache):
    install_model(enrolled_roster, build_fake_ear_model())
    non_mated = [get_iris_samples(ADA)[0], get_iris_samples(BOB)[0]]
    with pytest.raises(EnrolmentError):
        enrol_samples(
            service_cache, None, {"iris": get_iris_samples(CY), "ear": non_mated}, EnrolmentOptions()
        )
    assert list_matched_names(service_cache) == ["Ada", "Bob"]
    assert len(enrolled_roster.list_people()) == 2


def test_generated_names_are_never_reused(enrolled_roster, service_cache):
    assert enrol_identity(enrolled_roster, None, CY).name == "Person 3"
    remove_person(enrolled_roster, "Person 3")
    assert enrol_identity(enrolled_roster, None, CY).name == "Person 4"
