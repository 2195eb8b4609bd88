from types import SimpleNamespace

import msgspec
import pytest
from msgspec.structs import replace

from device.service.config import Config
from device.service.maintenance import RosterMaintenance
from device.site import monitor as monitor_module
from device.site.identity import read_identity
from device.site.monitor import Heartbeat, Progress, Rejection, compute_membership_digest


@pytest.fixture
def front(site, monkeypatch):
    """A connected door on a simulated clock, whose own changes have all been sent."""
    site.synchronise_doors()
    door, clock = site.doors[0], SimpleNamespace(now=0.0)
    monkeypatch.setattr(
        monitor_module, "time", SimpleNamespace(monotonic=lambda: clock.now, time=lambda: 1e9)
    )
    identity = read_identity(door.roster)
    door.other_ids = [key for key, name in identity.open_membership().door_names.items() if name != "front"]
    door.clock, door.progress = clock, Progress(compute_membership_digest(identity), "a", 5, 0, 0)
    door.monitor.set_doors(set(door.other_ids))
    door.monitor.get_progress, door.monitor.disconnection = lambda: door.progress, None
    return door


def receive_heartbeats(door, seconds, progresses):
    for _ in range(0, seconds, 5):
        door.clock.now += 5
        for door_id, progress in zip(door.other_ids, progresses, strict=False):
            door.monitor.receive_heartbeat(Heartbeat(door_id, (1, int(door.clock.now)), progress))
        door.monitor.update_confirmations(door.progress)


def list_lags(door):
    return [(each.is_confirmed, each.is_cut_off) for each in door.monitor.build_report(door.roster).doors]


@pytest.mark.parametrize(
    "difference", [{"fingerprint": "b", "revision": 9}, {"pending_count": 1}, {"membership_digest": b""}]
)
def test_door_that_differs_is_unconfirmed_and_in_the_end_cut_off(front, difference):
    progresses = [front.progress, replace(front.progress, **difference)]
    receive_heartbeats(front, 595, progresses)
    assert list_lags(front) == [(True, False), (False, False)]
    receive_heartbeats(front, 10, progresses)
    assert list_lags(front) == [(True, False), (False, True)]


def test_change_that_the_server_never_stores_cuts_every_door_off(front):
    theirs, front.progress = front.progress, replace(front.progress, queued_count=1)
    receive_heartbeats(front, 605, [theirs] * 2)
    assert list_lags(front) == [(False, True)] * 2


def test_replayed_heartbeat_is_no_contact(front):
    receive_heartbeats(front, 5, [front.progress] * 2)
    receive_heartbeats(front, 610, [front.progress])
    front.monitor.receive_heartbeat(Heartbeat(front.other_ids[1], (1, 5), front.progress))
    assert list_lags(front) == [(True, False), (True, True)]
    assert front.monitor.drain_rejections() == {Rejection.REPLAYED: 1}


def test_retention_waits_until_every_door_has_been_in_contact_for_a_while(front, monkeypatch):
    calls = []
    monkeypatch.setattr("device.operations.retention.expire_people", lambda *_: calls.append(front.clock.now))
    config = msgspec.convert({"pins": {"relay": 17}}, Config)
    maintenance = RosterMaintenance(front.device.state_directory, config, front.monitor)
    for seconds, door_count in [(700, 1), (500, 2), (200, 2), (60, 1), (60, 2)]:
        receive_heartbeats(front, seconds, [front.progress] * door_count)
        maintenance._enforce_retention(front.roster)
    assert calls == [1400]
