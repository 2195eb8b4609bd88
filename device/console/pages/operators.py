"""The operators' accounts and sessions, under System."""

from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange


def show_operators(exchange: Exchange) -> Response:
    return exchange.render_template("operators", view=exchange.send_request(requests.ListOperators()))


def add_operator(exchange: Exchange) -> Response:
    exchange.send_request(request := exchange.parse_form(requests.AddOperator))
    return exchange.redirect_to("/operators", f"{request.name} can now sign in.")


def change_operator(exchange: Exchange) -> Response:
    exchange.send_request(request := exchange.parse_form(requests.ChangeOperator))
    return exchange.redirect_to("/operators", f"Saved the account of {request.name}.")


def remove_operator(exchange: Exchange) -> Response:
    exchange.send_request(requests.RemoveOperator(name := exchange.get_field("name")))
    return exchange.redirect_to("/operators", f"{name} can no longer sign in.")


def revoke_session(exchange: Exchange) -> Response:
    exchange.send_request(exchange.parse_form(requests.RevokeSession))
    return exchange.redirect_to("/operators", "The session has ended.")


ENDPOINTS = [
    Endpoint("/operators", show_operators, "owner"),
    Endpoint("/operators/add", add_operator, "owner", show_operators),
    Endpoint("/operators/change", change_operator, "owner", show_operators, is_destructive=True),
    Endpoint("/operators/remove", remove_operator, "owner", show_operators, is_destructive=True),
    Endpoint("/operators/revoke-session", revoke_session, "owner", show_operators, is_destructive=True),
]
