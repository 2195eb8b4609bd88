"""The child process of one job. Its upload or download is a file in the working directory.

Each job imports what it needs, so that a short one starts quickly.
"""

import hashlib
import os
import pickle
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from device.console import requests
from device.console.requests import Reply, create_refusal
from device.console.views import ImportView, Outcome
from device.domain.errors import EarisError
from device.formatting import format_person_count
from device.service.config import Config
from device.storage.roster import Roster

if TYPE_CHECKING:
    from device.operations.import_plan import ImportPlan

MAX_DETAIL_COUNT = 200


class Job(NamedTuple):
    config: Config
    state_directory: Path
    actor: str
    request: requests.JobRequest


def get_file_name(request: requests.JobRequest) -> str:
    """Messages and the log quote it, as in "restored from the uploaded file"."""
    return "the uploaded file" if request.max_upload_bytes else "a download"


def run_job(job: Job) -> object:
    request, path = job.request, Path(get_file_name(job.request))
    if isinstance(request, requests.RunChecks):
        from device.service.diagnostics import check_door

        return [tuple(result) for result in check_door(job.config, job.state_directory)]
    if isinstance(request, requests.RestoreBackup):  # the roster may not open
        return _restore_backup(job, request, path)
    with Roster(job.state_directory, create=False, actor=job.actor) as roster:
        match request:
            case requests.ExportPeople() | requests.ExportLog() | requests.ExportReport():
                path.write_bytes(_encode_export(roster, request))
                return None
            case requests.ImportPeople():
                return _import_people(roster, request, path)
            case requests.CreateBackup(passphrase):
                from device.operations.export import write_backup

                warnings = write_backup(roster, path, passphrase)
                return Outcome(f"backed up {format_person_count(roster.count_people())}", warnings)
            case requests.InstallModel() | requests.RollBackModel():
                return _switch_model(roster, request, path)


def _encode_export(
    roster: Roster, request: requests.ExportPeople | requests.ExportLog | requests.ExportReport
) -> bytes:
    from device.operations.conflicts import list_own_records
    from device.operations.log_table import encode_entries
    from device.operations.people_csv import encode_people
    from device.service.console.log import search_log

    person = None
    match request:
        case requests.ExportPeople():
            people = list_own_records(roster, roster.list_people())
            content, description = encode_people(people), "the list of people"
        case requests.ExportLog(conditions):
            content = encode_entries(search_log(roster, conditions), roster.values.read_time_zone())
            description = "the log"
        case requests.ExportReport(person_id):
            from device.operations.report import create_report
            from device.service.console.people import get_person

            person = get_person(roster, person_id)
            content, description = msgspec.json.encode(create_report(roster, person.name)), "the data report"
    roster.log.record_change("exported", person, f"{description}, to a download")
    return content


def _import_people(roster: Roster, request: requests.ImportPeople, path: Path) -> ImportView:
    from device.operations.import_plan import plan_import
    from device.operations.people_csv import decode_people
    from device.operations.people_import import apply_import
    from device.operations.selection import read_local_date

    plan = plan_import(roster, decode_people(path.read_bytes(), read_local_date(roster), request.date_order))
    if request.preview_digest is None:
        return _describe_import(plan)
    with roster.database.begin_transaction(is_revocation=not plan.added_count):
        view = _describe_import(apply_import(roster, plan))
        if view.digest != request.preview_digest:  # it might give back a card that was revoked meanwhile
            raise EarisError(
                "nothing was imported, as people have changed since the preview; preview it again"
            )
    return view


def _describe_import(plan: "ImportPlan") -> ImportView:
    edits = [edit.format_edit() for edit in plan.edits]
    outcome = Outcome(plan.format_summary(), _truncate_lines(plan.list_warnings()))
    return ImportView(outcome, _truncate_lines(edits), hashlib.sha256(repr(edits).encode()).hexdigest())


def _restore_backup(job: Job, request: requests.RestoreBackup, path: Path) -> Outcome:
    from device.operations.restore import restore_backup
    from device.operations.restore_plan import list_restore_warnings

    plan = restore_backup(
        job.state_directory, path, request.passphrase, replace=request.is_replacing, actor=job.actor
    )
    warnings = _truncate_lines(list(list_restore_warnings(plan)))
    if not plan.is_applied:
        remedy = "nothing was restored, as this door has people; to go on, tick “Replace the people”"
        raise EarisError("\n".join([remedy, *warnings]))
    return Outcome(f"restored {format_person_count(plan.person_count)}", warnings)


def _switch_model(
    roster: Roster, request: requests.InstallModel | requests.RollBackModel, path: Path
) -> Outcome:
    from device.operations import models
    from device.recognition.model import read_model

    if isinstance(request, requests.InstallModel):
        verb, result = "installed", models.install_model(roster, read_model(path), force=request.is_forced)
    else:
        verb, result = "rolled back to", models.roll_back_model(roster, request.modality)
    enrolled = f"; enrolled {format_person_count(result.enrolled_count)}" * bool(result.enrolled_count)
    return Outcome(f"{verb} {result.format_summary()}{enrolled}", _truncate_lines([*result.list_warnings()]))


def _truncate_lines(lines: list[str]) -> list[str]:
    omitted_count = len(lines) - MAX_DETAIL_COUNT
    return [*lines[:MAX_DETAIL_COUNT], f"and {omitted_count:,} more"] if omitted_count > 0 else lines


def main() -> None:
    os.nice(10)
    with suppress(OSError):  # if memory runs out, the kernel must kill this, and not the door
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        with redirect_stdout(sys.stderr):
            reply = Reply[object](run_job(pickle.load(sys.stdin.buffer)))
    except EarisError as error:
        reply = create_refusal(error)
    pickle.dump(reply, sys.stdout.buffer)


if __name__ == "__main__":
    main()
