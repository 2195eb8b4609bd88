"""The OSDP session and the real libosdp, driven a packet at a time."""

import ctypes
import time
from typing import get_args

import pytest

from device.domain.errors import EarisError
from device.domain.events import ComponentStatus, DoorEvent, DoorState, EventKind, Notice, PanelSignal
from device.integrations.adapter import AdapterLink
from device.integrations.config import OsdpConfig
from device.integrations.osdp import protocol
from device.integrations.osdp.adapter import Session
from device.integrations.osdp.packets import parse_packet
from device.integrations.osdp.pairing_window import COMSET_GRACE_SECONDS, PairingWindow
from device.integrations.osdp.settings import PAIRING_FILE_NAME, ReaderSettings
from tests.osdp_panel import (
    ACK,
    CARD,
    COM,
    CRYPTOGRAM,
    DEFAULT_KEY,
    INITIAL_MAC,
    LED,
    NAK,
    STEADY_GREEN_RECORD,
    ScriptedPanel,
    encode_packet,
    encrypt_blocks,
)

ADDRESS = 9
CONFIG_KEY = bytes.fromhex("8f3a1c5e7b9d2046a1b2c3d4e5f60718")
PANEL_KEY = bytes.fromhex("c41d97e2086bf35a7e20d9b1446fa83c")
ZERO_KEY_CRYPTOGRAM = encode_packet(
    ADDRESS, 0, bytes([CRYPTOGRAM]) + encrypt_blocks(bytes(16), bytes(16)), bytes([3, 0x13, 1])
)


class Door:
    def __init__(self, state_directory):
        self.posted_events = []
        self._state_directory = state_directory
        self.start_session()

    def start_session(self, key=CONFIG_KEY):
        self.window, self._link = PairingWindow(), AdapterLink(self)
        config = OsdpConfig("/dev/ttyUSB0", key and key.hex(), ADDRESS)
        self.session = Session(ReaderSettings(config, self._state_directory), self.window, self._link, 26)

    def post_event(self, event):
        self.posted_events.append(event)

    def get_state(self):
        return DoorState()

    def open_window(self):
        self.window.set_duration(300, "installer")

    def publish_card(self, kind="presented"):
        self._link.enqueue_event(DoorEvent(kind, time.time(), time.monotonic(), card=7041))

    def exchange_packet(self, wire_bytes):
        self.session.run_step(None)
        command = parse_packet(wire_bytes)
        return self.session.run_step(command) if command.address == self.session.reader.address else None

    def list_events(self, event_type):
        return [event for event in self.posted_events if isinstance(event, event_type)]


@pytest.fixture
def door(tmp_path):
    return Door(tmp_path)


@pytest.fixture
def panel(door):
    return ScriptedPanel(door.exchange_packet, ADDRESS)


@pytest.fixture
def advance_clock(monkeypatch):
    def add_seconds(seconds):
        read_clock = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: read_clock() + seconds)

    return add_seconds


def pair_panel(door, panel):
    door.open_window()
    assert panel.connect_to_reader(DEFAULT_KEY)
    assert panel.send_keyset(PANEL_KEY) == ACK
    assert panel.start_secure_channel(PANEL_KEY)


@pytest.mark.parametrize("kind", get_args(EventKind))
def test_only_a_presented_card_is_sent(door, panel, kind):
    assert panel.connect_to_reader(CONFIG_KEY)
    door.publish_card(kind)
    assert panel.poll_reader().count(CARD) == (kind == "presented")


def test_nonce_is_independent_of_the_previous_rand_state(panel):
    nonces = set()
    for _ in range(50):
        ctypes.CDLL(None).srand(1)
        assert panel.connect_to_reader(CONFIG_KEY)
        nonces.add(panel.reader_nonce)
    assert len(nonces) == 50


def test_unseeded_nonce_is_never_sent(panel, monkeypatch):
    seed_next_nonce = protocol.seed_next_nonce

    def seed_without_effect():
        nonce = seed_next_nonce()
        ctypes.CDLL(None).srand(1)
        return nonce

    monkeypatch.setattr(protocol, "seed_next_nonce", seed_without_effect)
    with pytest.raises(EarisError, match="did not use the seeded nonce"):
        panel.connect_to_reader(CONFIG_KEY)
    assert panel.reader_nonce is None


def test_repeated_packet_gets_the_same_reply(door):
    def exchange_twice(packet):
        reply = door.exchange_packet(packet)
        assert len(packet) == 10 or door.exchange_packet(packet) == reply  # 10 bytes: the link restart
        return reply

    panel = ScriptedPanel(exchange_twice, ADDRESS)
    assert panel.connect_to_reader(CONFIG_KEY)
    assert panel.send_command(LED, STEADY_GREEN_RECORD) == ACK


def test_cryptogram_under_zero_session_keys_is_refused(door):
    assert door.exchange_packet(ZERO_KEY_CRYPTOGRAM) is None
    assert not door.session.reader.engine.is_secure


def test_ended_session_cannot_be_replayed_without_its_challenge(door, panel):
    assert panel.connect_to_reader(CONFIG_KEY)
    identify, _, cryptogram = panel.sent_packets
    panel.poll_reader()
    filler = encode_packet(ADDRESS, 1, b"\x61\0")  # takes the challenge's sequence number
    replies = [door.exchange_packet(packet) for packet in (identify, filler, cryptogram)]
    assert INITIAL_MAC not in [reply and reply.code for reply in replies]
    assert not door.session.reader.engine.is_secure


def test_cryptogram_inside_an_oversized_command_is_refused(door, panel):
    assert panel.send_packet(b"\x80" + ZERO_KEY_CRYPTOGRAM + bytes(300)) is None
    for _ in range(5):
        door.session.run_step(None)
    assert not door.session.reader.engine.is_secure


def test_paired_key_is_saved_before_the_reply_and_replaces_the_config_key(door, panel, capfd):
    door.open_window()
    assert panel.connect_to_reader(DEFAULT_KEY)
    assert panel.send_keyset(PANEL_KEY) == ACK
    door.start_session()
    assert [panel.connect_to_reader(key) for key in (DEFAULT_KEY, CONFIG_KEY, PANEL_KEY)] == [
        False,
        False,
        True,
    ]
    assert door.list_events(Notice) == [
        Notice("OSDP pairing window closed: the panel set its key", "installer")
    ]
    assert PANEL_KEY.hex() not in "".join(capfd.readouterr()).lower()


def test_success_closes_the_window_and_keeps_the_link(door, panel):
    pair_panel(door, panel)
    door.publish_card()
    assert CARD in panel.poll_reader()
    assert not panel.start_secure_channel(DEFAULT_KEY)
    assert not panel.connect_to_reader(DEFAULT_KEY)


def test_reader_can_be_paired_again(door, panel):
    pair_panel(door, panel)
    door.open_window()
    assert panel.connect_to_reader(DEFAULT_KEY)


@pytest.mark.parametrize("cause", ["timeout", "command", "restart"])
def test_closing_the_window_ends_a_default_key_session(door, panel, advance_clock, cause):
    door.open_window()
    assert panel.connect_to_reader(DEFAULT_KEY)
    match cause:
        case "timeout":
            advance_clock(301)
        case "command":
            door.window.set_duration(0, "installer")
        case "restart":
            door.start_session()
    assert panel.send_keyset(PANEL_KEY) == NAK
    assert [panel.connect_to_reader(key) for key in (DEFAULT_KEY, PANEL_KEY, CONFIG_KEY)] == [
        False,
        False,
        True,
    ]
    timeout_notices = [Notice("OSDP pairing window closed: timed out", "installer")]
    assert door.list_events(Notice) == (timeout_notices if cause == "timeout" else [])


def test_window_does_not_interrupt_a_panel_with_the_key(door, panel, advance_clock):
    assert panel.connect_to_reader(CONFIG_KEY)
    door.open_window()
    door.publish_card()
    assert CARD in panel.poll_reader()
    advance_clock(301)
    door.publish_card()
    assert CARD in panel.poll_reader()


@pytest.mark.parametrize("key", [DEFAULT_KEY, None], ids=["default key", "plain text"])
def test_open_window_sends_no_card_and_applies_no_command(door, panel, key):
    door.open_window()
    assert key is None or panel.connect_to_reader(key)
    door.publish_card()
    assert panel.poll_reader() == [ACK] * 4
    assert panel.send_command(LED, STEADY_GREEN_RECORD) == NAK
    assert door.list_events(PanelSignal) == []


def test_plain_text_cannot_set_the_key_or_address(door, panel):
    door.open_window()
    assert (panel.send_keyset(PANEL_KEY), panel.send_comset(5, 9600)) == (NAK, NAK)
    assert panel.connect_to_reader(CONFIG_KEY)


@pytest.mark.parametrize("key", [DEFAULT_KEY, None], ids=["default key", "plain text"])
def test_queued_card_does_not_outlive_its_secure_channel(door, panel, key):
    door.open_window()
    assert panel.connect_to_reader(CONFIG_KEY)
    door.publish_card()
    panel.restart_link()
    assert key is None or panel.start_secure_channel(key)
    assert panel.poll_reader() == [ACK] * 4


@pytest.mark.parametrize("key", [DEFAULT_KEY, bytes(16), bytes(range(16))])
def test_trivial_key_is_refused_and_the_window_stays_open(door, panel, key):
    door.open_window()
    assert panel.connect_to_reader(DEFAULT_KEY)
    assert (panel.send_keyset(key), panel.send_keyset(PANEL_KEY)) == (NAK, ACK)


def test_key_that_cannot_be_saved_is_refused(door, panel, tmp_path):
    (tmp_path / PAIRING_FILE_NAME).mkdir()
    door.open_window()
    assert panel.connect_to_reader(DEFAULT_KEY)
    assert panel.send_keyset(PANEL_KEY) == NAK
    assert "command refused: cannot write" in door.list_events(Notice)[0].text
    assert [panel.connect_to_reader(key) for key in (PANEL_KEY, CONFIG_KEY)] == [False, True]


def test_outside_the_window_the_panel_changes_nothing(panel):
    assert panel.connect_to_reader(CONFIG_KEY)
    assert (panel.send_comset(5, 9600), panel.send_keyset(PANEL_KEY)) == (NAK, None)
    assert [panel.connect_to_reader(key) for key in (PANEL_KEY, CONFIG_KEY)] == [False, True]


@pytest.mark.parametrize("is_key_set", [True, False])
def test_comset_under_the_default_key_lasts_only_if_a_key_follows(door, panel, advance_clock, is_key_set):
    door.open_window()
    assert panel.connect_to_reader(DEFAULT_KEY)
    assert (panel.send_comset(5, 1200), panel.send_comset(5, 38400)) == (NAK, COM)
    assert not is_key_set or panel.send_keyset(PANEL_KEY) == ACK
    advance_clock(301)
    expected = (5, 38400) if is_key_set else (ADDRESS, 9600)
    door.session.run_step(None)
    assert (door.session.reader.address, door.session.reader.baud_rate) == expected
    door.start_session()
    assert (door.session.reader.address, door.session.reader.baud_rate) == expected


def test_comset_under_the_new_key_is_accepted_only_in_the_grace_period(door, panel, advance_clock):
    pair_panel(door, panel)
    assert panel.send_comset(5, 38400) == COM
    advance_clock(COMSET_GRACE_SECONDS + 1)
    assert panel.send_comset(6, 9600) == NAK
    door.start_session()
    assert (door.session.reader.address, door.session.reader.baud_rate) == (5, 38400)


def test_reader_without_a_key_is_a_fault_until_it_is_paired(door, panel):
    door.start_session(key=None)
    assert [panel.connect_to_reader(key) for key in (DEFAULT_KEY, bytes(16))] == [False, False]
    pair_panel(door, panel)
    faults = [status.fault for status in door.list_events(ComponentStatus)]
    assert faults == ["no key: run `device pair`, or set [osdp] key", None]
