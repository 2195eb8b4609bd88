"""A nats-server on loopback, configured as the installer does."""

import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from deploy.site_server_files import CONFIG_NAME, write_server_config, write_server_file
from device.site.server.login import read_server_file


class SiteServer:
    def __init__(self, directory: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port, seed = listener.getsockname()[1], secrets.token_bytes(32)
        directory.mkdir()
        write_server_config(directory, directory, seed)
        write_server_file(directory / "server.toml", [f"127.0.0.1:{port}"], seed)
        self.access, self._log_path = read_server_file(directory / "server.toml"), directory / "log"
        program = shutil.which("nats-server") or "/usr/sbin/nats-server"
        self._command = [program, f"--config={directory / CONFIG_NAME}", "--addr=127.0.0.1", f"--port={port}"]
        self.start_process()

    def start_process(self) -> None:
        """Return once it is ready."""
        with self._log_path.open("w") as log:
            self._process = subprocess.Popen(self._command, stderr=log)
        while "Server is ready" not in self._log_path.read_text():
            if self._process.poll() is not None:
                sys.exit(self._log_path.read_text())
            time.sleep(0.01)

    def kill_process(self) -> None:
        self._process.kill()
        self._process.wait()
