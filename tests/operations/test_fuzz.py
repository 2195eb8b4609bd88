"""A corrupted model or backup is either read intact, or rejected with an `EarisError`."""

import copy
import io
import json
import random
import zipfile
from collections import Counter

import msgspec
import pytest

from device.domain.errors import ArchiveError, EarisError, ModelError
from device.operations.export import write_backup
from device.operations.gallery_cache import GalleryCache
from device.operations.models import install_model
from device.operations.restore import restore_backup
from device.recognition.model import parse_model, read_model
from device.storage.archive import ArchiveReader, write_archive
from device.storage.roster import Roster
from tests.support import ADA, PASSPHRASE, build_negated_model, build_packed_model, get_iris_samples

EDGE_VALUES = [None, True, -1, 0, 1, 3, 10**12, 1e308, -0.5, "", "ear", "\x1b", [], [0], {}, {"a": 1}]


@pytest.fixture
def backup_path(enrolled_roster, tmp_path, monkeypatch):
    monkeypatch.setattr("device.storage.archive.SCRYPT_COST", 16)
    write_backup(enrolled_roster, tmp_path / "backup", PASSPHRASE)
    return tmp_path / "backup"


def corrupt_bytes(content, rng):
    """Truncate, delete a byte or change one; mostly near the ends, where headers and directories are."""
    index = rng.choice([rng.randrange(60), -1 - rng.randrange(400), rng.randrange(len(content))])
    head, byte, tail = content[:index], content[index], content[index:][1:]
    return rng.choice([head, head + tail, head + bytes([byte ^ rng.randrange(1, 256)]) + tail])


def list_slots(node):
    """Return (container, key) for every value in nested lists and dicts."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [slot for key in keys for slot in [(node, key), *list_slots(node[key])]]


def mutate_value(tree, rng):
    """Return a copy of nested lists and dicts, with one value replaced by an edge case."""
    tree = copy.deepcopy(tree)
    container, key = rng.choice(list_slots(tree))
    value = container[key]
    container[key] = rng.choice([b"", bytes(9), value[:-1]] if type(value) is bytes else EDGE_VALUES)
    return tree


def zip_members(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzip_model(model):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def identify_ada(roster):
    return GalleryCache(roster).identify_samples("iris", get_iris_samples(ADA, (3,)))


def test_model_with_corrupt_bytes_is_rejected_or_read_intact():
    model, rng, counts = build_packed_model(Ada=ADA), random.Random(0), Counter()
    content = model.to_bytes()
    assert parse_model(content) == model
    for _ in range(3000):
        try:
            assert parse_model(corrupt_bytes(content, rng)) == model
            counts["intact"] += 1  # only zip metadata that is never read was changed
        except ModelError:
            counts["rejected"] += 1
    assert counts["intact"] >= 100
    assert counts["rejected"] >= 2000


def test_model_with_mutated_manifest_is_rejected_unapplied_or_still_ranks_the_mated_person_first(
    enrolled_roster,
):
    members, rng, counts = unzip_model(build_negated_model()), random.Random(0), Counter()
    manifest = json.loads(members["manifest.json"])
    for _ in range(200):
        mutated = json.dumps(manifest | {"model": mutate_value(manifest["model"], rng)})
        revision = enrolled_roster.read_revision()
        try:
            install_model(enrolled_roster, parse_model(zip_members(members | {"manifest.json": mutated})))
        except ModelError:
            assert enrolled_roster.read_revision() == revision
            counts["rejected"] += 1
        else:
            assert identify_ada(enrolled_roster).person.name == "Ada"
            counts["installed"] += 1
    assert counts["installed"] >= 10
    assert counts["rejected"] >= 150


def test_later_model_format_is_rejected_with_its_version():
    with pytest.raises(ModelError, match=r"format 3.*upgrade"):
        parse_model(zip_members({"manifest.json": '{"format": 3, "something": "new"}'}))


def test_oversized_model_is_rejected_before_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr("device.recognition.model.MAX_MODEL_BYTES", 2**20)
    (tmp_path / "zip-bomb").write_bytes(zip_members({"manifest.json": bytes(2**21)}, zipfile.ZIP_DEFLATED))
    (tmp_path / "large").write_bytes(bytes(2**21))
    for name in ("zip-bomb", "large"):
        with pytest.raises(ModelError, match="limit of 1 MiB"):
            read_model(tmp_path / name)


def test_recompressed_model_opens_only_with_deflate():
    members = unzip_model(build_negated_model())
    assert parse_model(zip_members(members, zipfile.ZIP_DEFLATED)) == build_negated_model()
    with pytest.raises(ModelError, match="expected deflate"):
        parse_model(zip_members(members, zipfile.ZIP_BZIP2))


def test_backup_with_corrupt_bytes_is_always_rejected(backup_path):
    content, rng = backup_path.read_bytes(), random.Random(0)
    assert len(list(ArchiveReader(backup_path, "backup", PASSPHRASE))) == 7
    for _ in range(500):
        backup_path.write_bytes(corrupt_bytes(content, rng))
        with pytest.raises(ArchiveError):
            list(ArchiveReader(backup_path, "backup", PASSPHRASE))


def test_backup_with_mutated_record_is_rejected_unapplied_or_restores_a_usable_roster(
    backup_path, state_directory
):
    records = ArchiveReader(backup_path, "backup", PASSPHRASE)
    decoded = [msgspec.msgpack.decode(msgspec.msgpack.encode(record)) for record in records]
    ada = decoded[1]
    without_references = [ada | {"state": ada["state"] | {"references": each}} for each in ({}, {"iris": {}})]
    rng, counts = random.Random(0), Counter()
    for _ in range(200):
        mutated = mutate_value(decoded, rng)
        if mutated[1] in without_references:  # a valid backup, in which Ada cannot match
            continue
        write_archive(backup_path, "backup", PASSPHRASE, mutated)
        original_bytes = (state_directory / "roster.db").read_bytes()
        try:
            restore_backup(state_directory, backup_path, PASSPHRASE, replace=True)
            counts["restored"] += 1
        except EarisError:
            assert (state_directory / "roster.db").read_bytes() == original_bytes
            counts["rejected"] += 1
        with Roster(state_directory) as roster:
            assert len(roster.list_people()) == 2
            assert identify_ada(roster).match.is_match
    assert counts["restored"] >= 5
    assert counts["rejected"] >= 150
