import pytest

from tests.fake_doors import FakeDeviceCli, merge_door, register_fake_recogniser
from tests.support import ADA, BOB


@pytest.fixture(autouse=True)
def fast_components(monkeypatch):
    register_fake_recogniser(monkeypatch)
    monkeypatch.setattr("device.storage.archive.SCRYPT_COST", 16)


@pytest.fixture
def front(tmp_path):
    """A door with Ada, its administrator, and Bob."""
    door = FakeDeviceCli(tmp_path / "front")
    door.enrol_people(Ada=ADA, Bob=BOB)
    return door


@pytest.fixture
def back(tmp_path, front):
    """A door that has merged Ada and Bob from `front`."""
    door = FakeDeviceCli(tmp_path / "back")
    assert merge_door(door, front).exit_code == 0
    return door
