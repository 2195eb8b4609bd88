"""The web application. Every route passes through the same checks, in `_handle_exchange`."""

import hmac
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import anyio.to_thread
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from device.console.config import ConsoleConfig
from device.console.exchange import Console, Endpoint, Exchange
from device.console.pages import ENDPOINTS
from device.console.requests import ExtendSession, RefusalError

MAX_FORM_BYTES = 64 * 1024
MAX_FIELD_COUNT = 250  # the Hours page has a checkbox for each door of a site
THREAD_COUNT = 6  # fewer than the service's MAX_CLIENT_COUNT

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_STATUS_CODES = {
    "invalid": 400,
    "signed_out": 401,
    "forbidden": 403,
    "not_found": 404,
    "throttled": 429,
    "unavailable": 503,
}


def create_app(config: ConsoleConfig, host_names: Sequence[str]) -> ASGIApp:
    console, limiter = Console(config), anyio.CapacityLimiter(THREAD_COUNT)
    routes = [
        Route(
            each.path,
            partial(_serve_endpoint, console, limiter, each),
            methods=[each.method],
            name=each.handler.__name__,
        )
        for each in ENDPOINTS
    ]

    async def show_missing_page(request: Request, _: Exception) -> Response:
        return _render_refusal(Exchange(console, request), RefusalError("not_found", "there is no such page"))

    app = Starlette(
        routes=[*routes, Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))],
        exception_handlers={404: show_missing_page, 405: show_missing_page},
    )

    async def serve_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update({**_SECURITY_HEADERS, "Cache-Control": caching})
            await send(message)

        # Whatever address DHCP has given is allowed too. DNS rebinding needs a name.
        address = scope["server"][0].removeprefix("::ffff:")
        checked_app = TrustedHostMiddleware(app, [*host_names, address, f"[{address}]"], www_redirect=False)
        await checked_app(scope, receive, send_with_headers)

    return serve_request


async def _serve_endpoint(
    console: Console, limiter: anyio.CapacityLimiter, endpoint: Endpoint, request: Request
) -> Response:
    exchange = Exchange(console, request)
    try:
        response = await _handle_exchange(exchange, endpoint, limiter)
    except RefusalError as error:
        if error.kind == "signed_out":
            console.browsers.remove_browser(exchange.cookie)
        if endpoint.is_polled:
            response = PlainTextResponse(str(error), _STATUS_CODES[error.kind])
        elif error.kind == "signed_out":
            target = request.url.path if endpoint.method == "GET" else "/"
            response = exchange.redirect_to("/sign-in" + f"?{urlencode({'next': target})}" * (target != "/"))
        else:
            response = _render_refusal(exchange, error)
    finally:
        await exchange.form.close()
    # Only the pages that sign in set it, or a late response could overwrite a new session's cookie.
    if not endpoint.min_role and exchange.cookie != request.cookies.get(console.cookie_name):
        response.set_cookie(console.cookie_name, exchange.cookie, secure=console.config.tls, httponly=True)
    return response


async def _handle_exchange(
    exchange: Exchange, endpoint: Endpoint, limiter: anyio.CapacityLimiter
) -> Response:
    if endpoint.min_role:
        exchange.get_browser()
        if not endpoint.is_polled:  # before the body is read, so that an ended session cannot upload
            await anyio.to_thread.run_sync(exchange.send_request, ExtendSession(), limiter=limiter)
        if not exchange.has_role(endpoint.min_role):
            raise RefusalError(
                "forbidden", f"this needs the role {endpoint.min_role}; ask an owner of this door"
            )
    if endpoint.method == "POST":
        await _read_form(exchange, endpoint)
    return await anyio.to_thread.run_sync(_run_handler, exchange, endpoint, limiter=limiter)


async def _read_form(exchange: Exchange, endpoint: Endpoint) -> None:
    length = exchange.http.headers.get("Content-Length", "")
    if not length.isdecimal() or "Transfer-Encoding" in exchange.http.headers:
        raise RefusalError("invalid", "a form must be sent with its Content-Length")
    if int(length) > endpoint.max_upload_bytes + MAX_FORM_BYTES:
        limit = f"{endpoint.max_upload_bytes >> 20} MiB" if endpoint.max_upload_bytes else "64 KiB"
        raise RefusalError("invalid", f"what was sent is larger than the limit of {limit}")
    try:
        exchange.form = await exchange.http.form(
            max_files=1, max_fields=MAX_FIELD_COUNT, max_part_size=MAX_FORM_BYTES
        )
    except (HTTPException, ClientDisconnect, OSError) as error:
        raise RefusalError("invalid", f"the form could not be received: {error}") from error
    expected_token = exchange.console.browsers.compute_csrf_token(exchange.cookie)
    if not hmac.compare_digest(exchange.get_field("csrf_token").encode(), expected_token.encode()):
        raise RefusalError("forbidden", "the form is out of date, or from another site; reload its page")
    if endpoint.is_destructive and not exchange.get_field("confirmed"):
        raise RefusalError("invalid", "this must be confirmed, which needs JavaScript")


def _run_handler(exchange: Exchange, endpoint: Endpoint) -> Response:
    try:
        return endpoint.handler(exchange)
    except RefusalError as error:
        if not endpoint.form_page or error.kind == "signed_out":
            raise
        exchange.error = str(error)
        response = endpoint.form_page(exchange)
        response.status_code = _STATUS_CODES[error.kind]
        return response


def _render_refusal(exchange: Exchange, error: RefusalError) -> Response:
    exchange.error = None
    response = exchange.render_template("refusal", kind=error.kind, message=str(error))
    response.status_code = _STATUS_CODES[error.kind]
    return response
