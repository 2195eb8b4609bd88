"""Importing a spreadsheet of people, after a preview."""

from typing import BinaryIO

from starlette.responses import Response

from device.console import requests
from device.console.browsers import PendingImport
from device.console.exchange import Endpoint, Exchange
from device.console.requests import MAX_CSV_BYTES, RefusalError
from device.console.views import ImportView, Outcome


def show_import(exchange: Exchange) -> Response:
    exchange.get_browser().replace_import(None)
    return exchange.render_template("import", max_bytes=MAX_CSV_BYTES)


def preview_import(exchange: Exchange) -> Response:
    preview = _run_import(exchange, upload := exchange.get_upload(), None)
    pending = PendingImport(upload, preview.digest)
    exchange.get_browser().replace_import(pending)
    exchange.add_warnings(preview.outcome)
    return exchange.render_template("import_preview", preview=preview)


def apply_import(exchange: Exchange) -> Response:
    pending = exchange.get_browser().pending_import
    # Another tab may have previewed another file.
    if not pending or pending.file.closed or pending.digest != exchange.get_field("digest"):
        raise RefusalError("invalid", "that preview is out of date; choose the file again")
    outcome = _run_import(exchange, pending.file, pending.digest).outcome
    exchange.get_browser().replace_import(None)
    return exchange.redirect_to("/people", Outcome(f"Imported: {outcome.summary}.", outcome.warnings))


def _run_import(exchange: Exchange, file: BinaryIO, preview_digest: str | None) -> ImportView:
    return exchange.send_request(
        exchange.parse_form(requests.ImportPeople, preview_digest=preview_digest), file
    )


ENDPOINTS = [
    Endpoint("/people/import", show_import, "manager"),
    Endpoint("/people/import", preview_import, "manager", show_import, max_upload_bytes=MAX_CSV_BYTES),
    Endpoint("/people/import/apply", apply_import, "manager", show_import),
]
