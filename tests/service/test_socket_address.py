"""Commands reach the service although the state directory's path is long, or cannot hold a socket."""

import errno
import os
import socket
import stat
from contextlib import chdir
from pathlib import Path
from unittest.mock import Mock

import pytest

from device.domain.errors import EarisError
from device.hardware.clock import SystemClock
from device.service import daemon, socket_address
from device.service.config import read_config
from device.service.control_socket import is_service_running
from device.service.socket_address import SOCKET_FILE_NAME, open_listener
from tests.support import DeviceCli

OTHER_USER_ID = os.geteuid() + 1


@pytest.fixture
def service(threaded_service):
    threaded_service.state_directory.mkdir()
    return threaded_service


def fail_socket_file(monkeypatch, error_number=errno.EROFS):
    """Fail as such a disk does, since a mount needs root and root ignores a directory's mode."""
    error, bind, unlink = OSError(error_number, os.strerror(error_number)), socket.socket.bind, Path.unlink

    def bind_unless_file(stream, address):
        if isinstance(address, str):
            raise error
        bind(stream, address)

    def unlink_unless_socket(path, missing_ok=False):
        if path.name == SOCKET_FILE_NAME and error_number == errno.EROFS:
            raise error
        unlink(path, missing_ok)

    monkeypatch.setattr(socket.socket, "bind", bind_unless_file)
    monkeypatch.setattr(Path, "unlink", unlink_unless_socket)


def assert_commands_reach_service(service):
    assert "policy iris" in service.cli("status")
    assert "window open" in service.cli("window")
    assert "running, and reports no fault" in service.cli("check")
    stopped_clock = SystemClock()
    stopped_clock.stop_event.set()  # so that a second service would return, and fail the test
    with pytest.raises(EarisError, match="a service is already running"):
        daemon.run_service(read_config(service.config_path), service.state_directory, stopped_clock)


def test_long_state_path_has_a_private_socket_file(service):
    service.state_directory = service.cli.state_directory = service.directory / ("é" * 100) / "state"
    socket_path = service.state_directory / SOCKET_FILE_NAME
    assert "no service is running" in service.cli.expect_failure("status")
    with service.run_service():
        assert_commands_reach_service(service)
        assert stat.S_IMODE(socket_path.stat().st_mode) == 0o600
    assert not socket_path.exists()
    assert "no service is running" in service.cli.expect_failure("status")


@pytest.mark.parametrize("path_bytes", [107, 108, 109])
def test_path_at_the_sun_path_limit_has_a_socket_file(tmp_path, monkeypatch, path_bytes):
    monkeypatch.chdir(tmp_path)
    state_directory = Path("a" * (path_bytes - len(f"/{SOCKET_FILE_NAME}")))
    with open_listener(state_directory):
        assert (state_directory / SOCKET_FILE_NAME).is_socket()
        assert is_service_running(state_directory)


@pytest.mark.parametrize("has_stale_socket", [False, True])
@pytest.mark.parametrize("error_number", [errno.EROFS, errno.ENOSPC])
def test_commands_work_on_a_read_only_or_full_disk(service, monkeypatch, error_number, has_stale_socket):
    if has_stale_socket:
        with chdir(service.state_directory), socket.socket(socket.AF_UNIX) as stale_socket:
            stale_socket.bind(SOCKET_FILE_NAME)
    fail_socket_file(monkeypatch, error_number)
    with service.run_service():
        assert_commands_reach_service(service)
    assert "no service is running" in service.cli.expect_failure("status")


def test_abstract_socket_serves_each_path_of_its_directory_and_no_other(service, tmp_path, monkeypatch):
    fail_socket_file(monkeypatch)
    linked_cli, other_cli = DeviceCli(tmp_path / "linked"), DeviceCli(tmp_path / "other")
    linked_cli.state_directory.symlink_to(service.state_directory)
    with service.run_service():
        assert "policy iris" in linked_cli("status")
        assert "no service is running" in other_cli.expect_failure("status")


def test_service_is_found_before_and_after_its_directory_can_be_created(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "mkdir", Mock(side_effect=OSError(errno.EROFS, os.strerror(errno.EROFS))))
    with open_listener(tmp_path / "state"):
        assert is_service_running(tmp_path / "state")
        assert not is_service_running(tmp_path / "other")
        monkeypatch.undo()
        (tmp_path / "state").mkdir()
        assert is_service_running(tmp_path / "state")


def test_service_disconnects_another_user_from_the_abstract_socket(service, monkeypatch):
    fail_socket_file(monkeypatch)
    with service.run_service():
        with monkeypatch.context() as patch:
            # Only the accepted end of a connection has a name.
            patch.setattr(
                socket_address,
                "_get_peer_user_id",
                lambda stream: OTHER_USER_ID if stream.getsockname() else os.geteuid(),
            )
            assert "cannot reach the service" in service.cli.expect_failure("window")
        assert "window open" not in service.cli("status")


def test_command_ignores_another_users_abstract_socket(service, monkeypatch):
    fail_socket_file(monkeypatch)
    monkeypatch.setattr(socket_address, "_get_peer_user_id", lambda _: OTHER_USER_ID)
    with open_listener(service.state_directory):
        assert "no service is running" in service.cli.expect_failure("status")


def test_another_user_is_told_to_use_sudo(service, monkeypatch):
    fail_socket_file(monkeypatch)
    monkeypatch.setattr(os, "geteuid", lambda: OTHER_USER_ID)
    with open_listener(service.state_directory):
        assert "Permission denied; run it with sudo" in service.cli.expect_failure("status")
