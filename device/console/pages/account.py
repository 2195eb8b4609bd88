"""Claiming the console, signing in and out, and one's own password."""

import re
import time
from contextlib import suppress

from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange
from device.console.requests import RefusalError
from device.domain.errors import EarisError
from device.domain.operator import validate_account

_CLAIM_STATUS_SECONDS = 1.0


def show_sign_in(exchange: Exchange) -> Response:
    if not exchange.error and not _check_claimed(exchange):
        return exchange.redirect_to("/claim")
    return exchange.render_template("sign_in")


def sign_in(exchange: Exchange) -> Response:
    _open_session(
        exchange,
        requests.SignIn(exchange.get_field("name"), exchange.get_field("password"), exchange.address),
    )
    target = exchange.get_field("next")
    is_own_path = re.fullmatch(r"(/[a-z0-9-]+)+", target)
    return exchange.redirect_to(target if is_own_path else "/")


def show_claim(exchange: Exchange) -> Response:
    return exchange.render_template("claim", is_claimed=_check_claimed(exchange))


def claim_console(exchange: Exchange) -> Response:
    password, was_claimed = _get_new_password(exchange, exchange.get_field("name")), _check_claimed(exchange)
    _open_session(
        exchange,
        requests.Claim(exchange.get_field("code"), exchange.get_field("name"), password, exchange.address),
    )
    exchange.console.claim_status = None
    return exchange.redirect_to("/" if was_claimed else "/camera?setup=1")


def sign_out(exchange: Exchange) -> Response:
    exchange.console.browsers.remove_browser(exchange.cookie)
    exchange.send_request(requests.SignOut())
    return exchange.redirect_to("/sign-in")


def show_account(exchange: Exchange) -> Response:
    return exchange.render_template("account")


def change_password(exchange: Exchange) -> Response:
    request = requests.ChangePassword(
        exchange.get_field("current_password"),
        _get_new_password(exchange, exchange.get_browser().session.name),
    )
    with exchange.console.throttle.count_attempt(exchange.address):
        exchange.send_request(request)
    return exchange.redirect_to("/account", "Your password is changed, and your other sessions have ended.")


def get_repeated_secret(exchange: Exchange, name: str) -> str:
    if exchange.get_field(name) != exchange.get_field(f"repeated_{name}"):
        raise RefusalError("invalid", f"the two {name}s differ")
    return exchange.get_field(name)


def _get_new_password(exchange: Exchange, name: str) -> str:
    """The service validates it too, but a refusal there would count as a guess."""
    try:
        validate_account(name, exchange.get_field("password"))
    except EarisError as error:
        raise RefusalError("invalid", str(error)) from None
    return get_repeated_secret(exchange, "password")


def _open_session(exchange: Exchange, request: requests.SignIn | requests.Claim) -> None:
    with exchange.console.throttle.count_attempt(exchange.address):
        session = exchange.send_request(request)
    exchange.console.browsers.remove_browser(exchange.cookie)
    exchange.console.browsers.add_browser(session)
    exchange.cookie = session.token


def _check_claimed(exchange: Exchange) -> bool:
    """The answer is kept for a moment, so that a flood of signed-out requests does not reach the service."""
    checked_at, is_claimed = exchange.console.claim_status or (-_CLAIM_STATUS_SECONDS, True)
    if time.monotonic() - checked_at >= _CLAIM_STATUS_SECONDS:
        exchange.console.claim_status = time.monotonic(), is_claimed
        with suppress(RefusalError):  # the attempt to sign in reports it
            is_claimed = exchange.send_request(requests.CheckClaimed())
        exchange.console.claim_status = time.monotonic(), is_claimed
    return is_claimed


ENDPOINTS = [
    Endpoint("/sign-in", show_sign_in, None),
    Endpoint("/sign-in", sign_in, None, show_sign_in),
    Endpoint("/claim", show_claim, None),
    Endpoint("/claim", claim_console, None, show_claim),
    Endpoint("/sign-out", sign_out, "viewer", show_account),
    Endpoint("/account", show_account, "viewer"),
    Endpoint("/account", change_password, "viewer", show_account),
]
