"""The System page: checks, backups and models."""

from datetime import date

from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange
from device.console.pages.account import get_repeated_secret
from device.console.requests import MAX_BACKUP_BYTES, MAX_MODEL_BYTES
from device.console.views import Outcome


def show_system(exchange: Exchange, checks: list[tuple[str, str, str]] | None = None) -> Response:
    return exchange.render_template(
        "system",
        view=exchange.send_request(requests.GetSystem()),
        checks=checks,
        max_backup_bytes=MAX_BACKUP_BYTES,
        max_model_bytes=MAX_MODEL_BYTES,
    )


def run_checks(exchange: Exchange) -> Response:
    return show_system(exchange, exchange.send_request(requests.RunChecks()))


def download_backup(exchange: Exchange) -> Response:
    request = requests.CreateBackup(get_repeated_secret(exchange, "passphrase"))
    return exchange.send_download(request, f"earis-{date.today()}.backup", "application/octet-stream")


def restore_backup(exchange: Exchange) -> Response:
    request = requests.RestoreBackup(exchange.get_field("passphrase"), bool(exchange.get_field("replace")))
    return _report_outcome(exchange, exchange.send_request(request, exchange.get_upload()))


def install_model(exchange: Exchange) -> Response:
    return _report_outcome(
        exchange,
        exchange.send_request(
            requests.InstallModel(bool(exchange.get_field("force"))), exchange.get_upload()
        ),
    )


def roll_back_model(exchange: Exchange) -> Response:
    request = exchange.parse_form(requests.RollBackModel)
    return _report_outcome(exchange, exchange.send_request(request))


def _report_outcome(exchange: Exchange, outcome: Outcome) -> Response:
    return exchange.redirect_to("/system", Outcome(f"Done: {outcome.summary}.", outcome.warnings))


ENDPOINTS = [
    Endpoint("/system", show_system, "viewer"),
    Endpoint("/system/checks", run_checks, "manager", show_system),
    Endpoint("/system/backup", download_backup, "owner", show_system),
    Endpoint(
        "/system/restore",
        restore_backup,
        "owner",
        show_system,
        is_destructive=True,
        max_upload_bytes=MAX_BACKUP_BYTES,
    ),
    Endpoint(
        "/system/install",
        install_model,
        "owner",
        show_system,
        is_destructive=True,
        max_upload_bytes=MAX_MODEL_BYTES,
    ),
    Endpoint("/system/rollback", roll_back_model, "owner", show_system, is_destructive=True),
]
