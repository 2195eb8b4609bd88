"""The console's end of its socket."""

import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from types import get_original_bases
from typing import Any, BinaryIO, get_args

from device.connection import Connection
from device.console.requests import JOB_TIMEOUT_SECONDS, Call, JobRequest, RefusalError, Reply, Request
from device.domain.errors import EarisError
from device.domain.site import Confirmations

RESPONSE_TIMEOUT_SECONDS = 20.0


def call_service[Response](
    socket_path: Path,
    token: str,
    request: Request[Response],
    file: BinaryIO | None = None,
    on_confirmations: Callable[[Confirmations], None] = lambda _: None,
) -> Response:
    """`file` is the request's upload, or receives its download. Every failure is a `RefusalError`."""
    [response_type] = get_args(get_original_bases(type(request))[0])
    stream = socket.socket(socket.AF_UNIX)
    try:
        with closing(Connection(stream, socket_path)) as connection:
            stream.settimeout(RESPONSE_TIMEOUT_SECONDS)
            stream.connect(str(socket_path))
            connection.send_message(Call(token, request))
            if isinstance(request, JobRequest):
                _receive_reply(connection, None)  # the job is accepted
                stream.settimeout(JOB_TIMEOUT_SECONDS + RESPONSE_TIMEOUT_SECONDS)
            if file and request.max_upload_bytes:
                connection.send_file(file)
            reply = _receive_reply(connection, response_type)
            response: Response = reply.body
            if reply.confirmations:
                on_confirmations(reply.confirmations)
            if file and request.has_download:
                connection.receive_file(file)
            return response
    except RefusalError:
        raise
    except (EarisError, OSError) as error:
        message = "the door's service does not respond; on the Pi, see `journalctl --unit earis`"
        raise RefusalError("unavailable", message) from error


def _receive_reply(connection: Connection, body_type: Any) -> Any:
    reply = connection.receive_message(Reply[body_type])
    if reply.refusal:
        raise RefusalError(*reply.refusal)
    return reply
