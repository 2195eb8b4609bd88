import pytest

from tests.support import ADA, BOB, DeviceCli


@pytest.fixture(autouse=True)
def low_scrypt_cost(monkeypatch):
    monkeypatch.setattr("device.storage.archive.SCRYPT_COST", 16)


@pytest.fixture
def device(tmp_path):
    return DeviceCli(tmp_path / "front")


@pytest.fixture
def enrolled_device(device):
    device.enrol_people(Ada=ADA, Bob=BOB)
    return device


@pytest.fixture
def second_device(tmp_path):
    return DeviceCli(tmp_path / "back")
