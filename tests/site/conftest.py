import pytest

from device.storage import database
from tests.fake_doors import FakeDeviceCli, register_fake_recogniser
from tests.site.fake_site import FakeSite


@pytest.fixture
def devices(tmp_path, monkeypatch):
    register_fake_recogniser(monkeypatch)
    monkeypatch.setattr("device.storage.archive.SCRYPT_COST", 16)
    monkeypatch.setattr(database, "_PRAGMAS", f"{database._PRAGMAS} PRAGMA synchronous = OFF;")
    return [FakeDeviceCli(tmp_path / name) for name in ("front", "back", "lab")]


@pytest.fixture
def site(devices):
    return FakeSite(devices)
