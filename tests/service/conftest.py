import pytest

from tests.service.threaded_service import ThreadedService


@pytest.fixture
def threaded_service(tmp_path, monkeypatch):
    """Not yet running. Commands get the same cameras."""
    service = ThreadedService(tmp_path / "door")
    monkeypatch.setenv("EARIS_CONFIG", str(service.config_path))
    monkeypatch.setattr("device.service.camera_access.ThreadedFrameSource", service.create_source)
    return service
