"""Running a slow request in a child process, which cannot hold the door's GIL or keep its memory."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from device.connection import Connection
from device.console.requests import JOB_TIMEOUT_SECONDS, JobRequest, Reply
from device.domain.errors import EarisError
from device.service.console.context import Door
from device.service.console.worker import Job, get_file_name

QUEUE_TIMEOUT_SECONDS = 10.0

# The working directory holds an upload, so -P keeps it off the import path.
_COMMAND = [sys.executable, "-P", "-m", "device.service.console.worker"]
_job_lock = threading.Lock()


def serve_job(
    connection: Connection,
    door: Door,
    actor: str,
    request: JobRequest,
    complete_reply: Callable[[Reply[object]], Reply[object]],
) -> None:
    if not _job_lock.acquire(timeout=QUEUE_TIMEOUT_SECONDS):
        raise EarisError("a backup, import or other long task is under way; try again when it has finished")
    try:
        with tempfile.TemporaryDirectory(prefix="earis-job-") as directory:
            path = Path(directory, get_file_name(request))
            connection.send_message(Reply())
            if request.max_upload_bytes:
                with path.open("wb") as file:
                    connection.receive_file(file, request.max_upload_bytes)
            reply = _run_worker(Job(door.config, door.state_directory, actor, request), path.parent)
            connection.send_message(complete_reply(reply))
            if request.has_download and not reply.refusal:
                with path.open("rb") as file:
                    connection.send_file(file)
    except OSError as error:
        raise EarisError(f"cannot use {tempfile.gettempdir()}: {error.strerror}") from error
    finally:
        _job_lock.release()


def _run_worker(job: Job, directory: Path) -> Reply[object]:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    try:
        output = subprocess.check_output(
            _COMMAND, input=pickle.dumps(job), cwd=directory, env=environment, timeout=JOB_TIMEOUT_SECONDS
        )
    except subprocess.SubprocessError as error:
        raise EarisError("the task was killed or ran out of memory; see `journalctl --unit earis`") from error
    reply: Reply[object] = pickle.loads(output)
    return reply
