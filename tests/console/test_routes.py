"""Every route and every request of the socket, walked in turn."""

import re
import time
from functools import partial
from typing import get_args

import msgspec
import pytest

from device.console import app, client, requests
from device.console.client import call_service
from device.console.pages import ENDPOINTS
from device.console.requests import AnyRequest, Call, RefusalError
from device.domain.operator import includes_role
from device.operations.parsing.table import MAX_FILE_BYTES
from device.operations.people import add_person
from device.recognition.model import MAX_MODEL_BYTES
from tests.console.support import PASSWORD, get_text, open_roster

PUBLIC_PATHS = {"/sign-in", "/claim"}
OWN_ACCOUNT_PATHS = {"/sign-out", "/account"}
PRIVATE_ENDPOINTS = [each for each in ENDPOINTS if each.path not in PUBLIC_PATHS]
CHANGES = [each for each in ENDPOINTS if each.method == "POST"]
VIEWER_REQUESTS = {
    *("CheckClaimed", "SignIn", "Claim", "ExtendSession", "SignOut", "ChangePassword"),
    *("GetDoor", "GetSystem", "ListPeople", "GetPerson", "GetHours", "SearchLog", "GetReport"),
    *("ExportPeople", "ExportLog", "ExportReport"),
}


@pytest.fixture
def format_path(door):
    with open_roster(door) as roster:
        person_id = add_person(roster, "Ada").id
    return lambda endpoint: endpoint.path.replace(":int", "").format(
        person_id=person_id, modality="iris", number=1
    )


def list_changes(door):
    with open_roster(door) as roster:
        return [each for each in roster.log.search_entries() if each.actor and each.event != "notice"]


def create_request(request_type):
    """Fill each required field with some value of its type."""
    candidates = ["iris", "viewer", "normal", 1, False, None, {}, []]
    values = {}
    for field in msgspec.structs.fields(request_type):
        for candidate in candidates:
            try:
                values[field.name] = msgspec.convert(candidate, field.type)
                break
            except msgspec.ValidationError:
                continue
    return request_type(**values)


def test_every_route_refuses_a_signed_out_request(door, owner, open_browser, format_path):
    stranger, before = open_browser(), list_changes(door)
    fields = {"csrf_token": stranger.read_csrf_token(), "confirmed": "yes"}
    assert len(PRIVATE_ENDPOINTS) > 50
    for endpoint in PRIVATE_ENDPOINTS:
        response = stranger.client.request(
            endpoint.method, format_path(endpoint), data=fields, follow_redirects=False
        )
        if endpoint.is_polled:
            assert response.status_code == 401, endpoint
        else:
            assert (response.status_code, response.headers["Location"][:8]) == (303, "/sign-in"), endpoint
    assert list_changes(door) == before


def test_every_change_refuses_a_viewer(door, add_operator, format_path):
    viewer, before = add_operator("viewer"), list_changes(door)
    for endpoint in CHANGES:
        if endpoint.path not in PUBLIC_PATHS | OWN_ACCOUNT_PATHS:
            response = viewer.post_form(format_path(endpoint))
            assert (response.status_code, "needs the role" in response.text) == (403, True), endpoint
    assert list_changes(door) == before


def test_every_change_refuses_a_missing_or_foreign_csrf_token(door, owner, open_browser, format_path):
    foreign_token, before = open_browser().read_csrf_token(), list_changes(door)
    for endpoint in CHANGES:
        for fields in ({}, {"csrf_token": ""}, {"csrf_token": foreign_token}, {"csrf_token": "é"}):
            response = owner.client.post(format_path(endpoint), data=fields | {"confirmed": "yes"})
            assert (response.status_code, "reload its page" in response.text) == (403, True), endpoint
    assert list_changes(door) == before


def test_every_page_opens_for_its_role_and_no_lower_one(door, owner, add_operator, format_path):
    operators = {"viewer": add_operator("viewer"), "manager": add_operator("manager"), "owner": owner}
    door.present_card(1)
    for endpoint in PRIVATE_ENDPOINTS:
        for role, operator in operators.items() if endpoint.method == "GET" else ():
            if not includes_role(role, endpoint.min_role):
                assert operator.get(format_path(endpoint)).status_code == 403, endpoint
            elif role == endpoint.min_role:
                response = operator.get(format_path(endpoint))
                assert response.status_code == 200, endpoint
                assert response.headers["Cache-Control"] == "no-store"
                assert re.match(
                    "default-src 'none';(?!.*unsafe)", response.headers["Content-Security-Policy"]
                )


def test_every_change_survives_an_empty_form_and_a_destructive_one_needs_confirmation(owner, format_path):
    for endpoint in CHANGES:
        if endpoint.is_destructive:
            assert "must be confirmed" in owner.post_form(format_path(endpoint), confirmed="").text
        elif endpoint.path != "/sign-out":
            assert owner.post_form(format_path(endpoint)).status_code in (200, 400), endpoint
    destructive_names = {each.handler.__name__.split("_")[0] for each in CHANGES if each.is_destructive}
    others = {each.handler.__name__.split("_")[0] for each in CHANGES if not each.is_destructive}
    verbs = {"erase", "suspend", "delete", "remove", "revoke", "restore", "install", "roll", "unlock"}
    assert (verbs - destructive_names, verbs & others) == (set(), set())


def test_service_checks_the_session_and_role_itself(door, add_operator):
    """A compromised console must gain nothing by skipping its own checks."""
    call = partial(call_service, door.config.console.socket)
    token = add_operator("viewer").client.cookies["earis"]
    for request_type in get_args(AnyRequest):
        request = create_request(request_type)
        if not isinstance(request, requests.SignInRequest):
            with pytest.raises(RefusalError, match="session has ended"):
                call("", request)
        if request_type.__name__ not in VIEWER_REQUESTS:
            with pytest.raises(RefusalError, match="needs the role"):
                call(token, request)


def test_delayed_request_is_dropped(door, owner, monkeypatch):
    monkeypatch.setattr(client, "Call", partial(Call, sent_at=time.monotonic() - 9))
    with pytest.raises(RefusalError, match="nothing was done"):
        call_service(
            door.config.console.socket, owner.client.cookies["earis"], requests.SetMode("lockdown", "normal")
        )


def test_signed_out_requests_do_not_reach_the_service(owner, open_browser, monkeypatch):
    stranger, calls = open_browser(), []
    stranger.get("/sign-in")
    monkeypatch.setattr("device.console.pages.account._CLAIM_STATUS_SECONDS", 3600)
    monkeypatch.setattr("device.console.exchange.call_service", lambda *arguments: calls.append(arguments))
    for path in ("/", "/people", "/sign-in", "/claim", "/door/status", "/nothing"):
        stranger.get(path, headers={"Cookie": "earis=guessed"})
    assert calls == []


@pytest.mark.parametrize(
    ("host", "status_code"),
    [("door.local:8443", 200), ("127.0.0.1", 200), ("rebound.example", 400), ("door.local.example", 400)],
)
def test_host_is_checked(open_browser, host, status_code):
    assert open_browser().get("/claim", headers={"Host": host}).status_code == status_code


def test_unlocking_is_opt_in(door, owner):
    assert "Unlocking from here is off" in owner.get("/").text
    for path, fields in [
        ("/door/unlock", {}),
        ("/door/mode", {"mode": "open", "shown_mode": "normal", "duration_seconds": "60"}),
    ]:
        response = owner.post_form(path, **fields)
        assert (response.status_code, "remote_unlock" in response.text) == (403, True)
    assert not door.is_active("relay")
    assert "Lockdown" in get_text(owner.submit_form("/door/mode", mode="lockdown", shown_mode="normal"))


def test_oversized_bodies_are_refused_with_the_limit(owner):
    assert (requests.MAX_CSV_BYTES, requests.MAX_MODEL_BYTES) == (MAX_FILE_BYTES, MAX_MODEL_BYTES)
    assert "limit of 16 MiB" in owner.post_form("/people/import", bytes(17 * 2**20)).text
    assert "limit of 64 KiB" in owner.post_form("/people/new", name="x" * app.MAX_FORM_BYTES).text
    assert "Content-Length" in owner.client.post("/people/new", content=iter([b"name=x"])).text


@pytest.mark.parametrize(
    ("target", "expected"), [("/people", "/people"), ("//other.example", "/"), ("/\\other.example", "/")]
)
def test_sign_in_redirects_only_within_the_console(owner, open_browser, target, expected):
    response = open_browser().post_form("/sign-in", name="owner", password=PASSWORD, next=target)
    assert response.history[0].headers["Location"] == expected
