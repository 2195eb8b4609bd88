import math

import pytest
from argon2 import PasswordHasher, profiles
from starlette.testclient import TestClient

from device.console.app import create_app
from device.service.console import accounts, server
from tests.console.support import PASSWORD, Operator, create_door


@pytest.fixture(autouse=True)
def remove_delays(monkeypatch):
    monkeypatch.setattr(accounts, "_HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))
    monkeypatch.setattr(server, "MAX_LOAD", math.inf)


@pytest.fixture
def door(request):
    with create_door("tls = false", **getattr(request, "param", {})) as door, door.run_service():
        yield door


@pytest.fixture
def open_browser(door):
    app = create_app(door.config.console, ["door.local"])
    return lambda address="127.0.0.1": Operator(TestClient(app, "http://127.0.0.1", client=(address, 1)))


@pytest.fixture
def owner(door, open_browser):
    owner = open_browser()
    assert owner.claim_console(door.issue_code()).status_code == 200
    return owner


@pytest.fixture
def add_operator(owner, open_browser):
    """A function that returns a new operator, signed in, whose name is their role."""

    def add_operator(role):
        owner.submit_form("/operators/add", name=role, role=role, password=PASSWORD)
        operator = open_browser()
        assert operator.sign_in(role).status_code == 200
        return operator

    return add_operator
