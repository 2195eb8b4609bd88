"""Serving the console with uvicorn."""

import asyncio.sslproto
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn

from device.console.app import create_app
from device.console.config import ConsoleConfig
from device.console.listener import Listener
from device.domain.errors import ConfigError, EarisError

MAX_REQUEST_COUNT = 64  # under way at once
TLS_BUFFER_BYTES = 2**15  # for each connection; asyncio's default is eight times that


def serve_console(config: ConsoleConfig, own_certificate_path: Path) -> None:
    """Run until SIGTERM. `own_certificate_path` is written, unless the config names a certificate."""
    os.nice(10)  # the door comes first
    asyncio.sslproto.SSLProtocol.max_size = TLS_BUFFER_BYTES
    host_names, certificate_path = config.list_host_names(socket.gethostname()), config.certificate
    if config.tls and not certificate_path:
        certificate_path = own_certificate_path
        command = [sys.executable, "-m", "device.console.certificate", str(certificate_path), *host_names]
        if subprocess.run(command, check=False).returncode:
            raise EarisError("the console needs a certificate; see --certificate-directory")
    settings = uvicorn.Config(
        create_app(config, host_names),
        http="h11",
        ws="none",
        loop="asyncio",
        lifespan="off",
        log_level="error",  # anyone on the network can cause a warning
        access_log=False,  # a URL may hold a name, and `device remove` cannot erase from the journal
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_REQUEST_COUNT,
        backlog=8,  # also the number that asyncio accepts, with their buffers, before it serves any
        timeout_graceful_shutdown=1,
        ssl_certfile=certificate_path,
        ssl_keyfile=config.key,
        ssl_keyfile_password="",  # never prompt
    )
    try:
        settings.load()
    except OSError as error:
        raise ConfigError(f"cannot use the certificate {certificate_path} and its key: {error}") from error
    with Listener(config) as listener, suppress(KeyboardInterrupt):  # uvicorn raises it again once stopped
        print(f"the console is at {config.format_url(socket.gethostname())}", flush=True)
        uvicorn.Server(settings).run([listener])
