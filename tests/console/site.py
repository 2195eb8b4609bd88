"""A door of a site that has no server. The service's report of the other doors is a fake."""

import asyncio

import msgspec
from msgspec.structs import replace

from device.domain.register import Register
from device.domain.site import DoorLag, SiteReport
from device.service import site_status
from device.site.identity import SiteIdentity
from device.site.membership import (
    Authority,
    Member,
    Membership,
    derive_public_key,
    generate_key,
    sign_membership,
)
from device.site.monitor import SiteMonitor
from device.site.server.login import Login
from tests.console.support import open_roster

SITE_TABLE = 'site = { servers = ["127.0.0.1"] }'  # never contacted, as `FakeSite` replaces the connection
MARKUP_DOOR_NAME = """x <img src=x> "q" & 'a' {{ 7*7 }}"""
OWN_NAME, OTHER_NAMES, EVICTED_NAME = "front", ("back", MARKUP_DOOR_NAME), "stolen"


class FakeSite:
    """Create it before the door's service starts."""

    def __init__(self, door, monkeypatch):
        self.connection_fault = None
        self.lags = {name: DoorLag(name, True, 0, 0.0, 1.0, True, False) for name in OTHER_NAMES}
        monkeypatch.setattr("device.site.server.connection.connect_server", lambda *_: asyncio.Event().wait())
        monkeypatch.setattr(SiteMonitor, "build_report", self._build_report)
        monkeypatch.setattr(site_status, "CONFIRMATION_TIMEOUT_SECONDS", 0)
        authority, private_key = Authority(generate_key(), generate_key()), generate_key()
        members = {derive_public_key(private_key): Member(OWN_NAME, "")} | {
            derive_public_key(generate_key()): Member(name, "", is_evicted=name == EVICTED_NAME)
            for name in (*OTHER_NAMES, EVICTED_NAME)
        }
        record = sign_membership(Membership(generate_key(), members), authority)
        identity = SiteIdentity(private_key, Login(), authority.verifying_key, record, b"")
        with open_roster(door) as roster:
            roster.site.join_site(msgspec.msgpack.encode(identity), OWN_NAME, Register())

    def cut_off_door(self, name):
        self.lags[name] = replace(
            self.lags[name],
            is_confirmed=False,
            behind_count=3,
            lag_seconds=1200.0,
            silent_seconds=3600.0,
            is_in_contact=False,
            is_cut_off=True,
        )

    def _build_report(self, roster):
        is_in_lockdown = roster.site.is_in_lockdown()
        return SiteReport(OWN_NAME, self.connection_fault, 0, 0, is_in_lockdown, [*self.lags.values()])
