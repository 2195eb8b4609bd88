"""The running door as a reader on a real libosdp control panel, over a pseudo-terminal."""

import json
import os
import re
import select
import termios
import time
import tty
from contextlib import suppress

import osdp
import pytest
from osdp import commands, events

from device.integrations.osdp.adapter import CARD_LIFETIME_SECONDS
from device.integrations.osdp.packets import PacketDecoder
from device.integrations.osdp.settings import PAIRING_FILE_NAME
from device.storage.roster import get_user_name
from tests.osdp_panel import (
    ACK,
    COM,
    DEFAULT_KEY,
    IDENTIFY,
    LED,
    NAK,
    POLL,
    STEADY_GREEN_RECORD,
    ScriptedPanel,
    encode_packet,
)
from tests.support import wait_until
from tests.system.support import DEVICE, run_command

RELAY, GREEN, BUZZER, TAMPER = 17, 22, 24, 16
ADDRESS, KEY = 9, bytes(range(16))
PANEL_KEY = bytes.fromhex("c41d97e2086bf35a7e20d9b1446fa83c")
STEADY_GREEN = commands.LED(permanent=commands.PermanentLEDParams(on_color=osdp.LEDColor.Green, on_count=1))


class Bus(osdp.Channel):
    """The panel's end of the wire. The door's is `port`."""

    def __init__(self):
        self._panel_end, self._door_end = os.openpty()
        tty.setraw(self._door_end)
        os.set_blocking(self._panel_end, False)
        self.port = os.ttyname(self._door_end)
        self.other_traffic = b""  # precedes each of the panel's commands

    def read(self, max_bytes):
        with suppress(BlockingIOError):
            return os.read(self._panel_end, max_bytes)
        return b""

    def write(self, buf):
        os.write(self._panel_end, self.other_traffic + buf)
        return len(buf)

    def exchange_packet(self, packet, timeout_seconds=3):
        self.write(packet)
        if select.select([self._panel_end], [], [], timeout_seconds)[0]:
            return PacketDecoder().decode_bytes(self.read(4096))[-1]
        return None

    def get_speed(self):
        return termios.tcgetattr(self._door_end)[4]

    def flush(self):
        pass

    def unplug_adapter(self):
        os.close(self._panel_end)
        os.close(self._door_end)


class Panel:
    def __init__(self, door):
        self.bus = Bus()
        self.received = []
        self.library = None
        self._door = door

    def start_door(self, config_key=KEY, card_bits=26):
        """Return once the door answers on the bus."""
        table = f'[osdp]\nport = "{self.bus.port}"\naddress = {ADDRESS}\ncard_bits = {card_bits}\n'
        self._door.start_service(table + (f'key = "{config_key.hex()}"\n' if config_key else ""))
        wait_until(lambda: self.bus.exchange_packet(encode_packet(0x7F, 0, bytes([IDENTIFY, 0]))))
        wait_until(lambda: "policy" in self._door.run_device("status", check=False))

    def start_with_door(self, key=KEY, card_bits=26):
        self.start_door(card_bits=card_bits)
        self.start_polling(key)

    def start_polling(self, key=KEY, may_use_default_key=False):
        flags = [osdp.LibFlag.EnforceSecure] if key and not may_use_default_key else []
        self.library = osdp.ControlPanel(
            [osdp.PDInfo(ADDRESS, self.bus, key, flags=flags)], event_handler=self._handle_event
        )
        self.library.start()

    def wait_until_secure(self):
        wait_until(lambda: self.library.is_sc_active(ADDRESS))

    def send_command(self, command):
        return self.library.submit_command(ADDRESS, command)

    def list_cards(self):
        return [
            (event.bits, event.data.hex()) for event in self.received if isinstance(event, events.CardRead)
        ]

    def list_tamper_reports(self):
        return [event.report[0] for event in self.received if isinstance(event, events.Status)]

    def stop_polling(self):
        if self.library:
            self.library.teardown()
            self.library = None

    def _handle_event(self, _address, event):
        self.received.append(event)
        return 0


@pytest.fixture
def panel(door):
    door.run_device("change", "Alice", "--card", "212:7041")
    panel = Panel(door)
    yield panel
    panel.stop_polling()
    door.stop_service("kill")
    with suppress(OSError):
        panel.bus.unplug_adapter()


@pytest.mark.parametrize(("bits", "frame"), [(26, "ea0dc080"), (34, "006a0dc0c0")])
def test_match_sends_the_card_and_an_impostor_sends_nothing(door, panel, bits, frame):
    panel.start_with_door(card_bits=bits)
    panel.wait_until_secure()
    door.present_images("impostor", "denied")
    assert panel.list_cards() == []
    door.present_images("member", "presented")
    assert set(wait_until(panel.list_cards)) == {(bits, frame)}
    assert door.read_levels(RELAY) == [0]


def test_led_and_buzzer_commands_apply_while_the_panel_is_online(door, panel):
    panel.start_with_door()
    panel.wait_until_secure()
    assert panel.send_command(STEADY_GREEN)
    assert panel.send_command(commands.Buzzer(on_count=255, off_count=1))
    wait_until(lambda: door.read_levels(GREEN) == door.read_levels(BUZZER) == [0, 1])
    panel.stop_polling()
    wait_until(lambda: door.read_levels(GREEN) == door.read_levels(BUZZER) == [0, 1, 0])


def test_tamper_is_reported_to_the_panel(door, panel):
    panel.start_with_door()
    wait_until(lambda: panel.list_tamper_reports()[-1:] == [0])
    door.set_input(TAMPER, 1)
    wait_until(lambda: panel.list_tamper_reports()[-1:] == [1])
    panel.received.clear()
    assert panel.send_command(commands.Status(type=osdp.StatusReportType.Local))
    assert wait_until(panel.list_tamper_reports)[0] == 1


@pytest.mark.parametrize("key", [bytes(range(1, 17)), None], ids=["wrong key", "plain text"])
def test_panel_without_the_key_gets_no_card_and_controls_nothing(door, panel, key):
    panel.start_with_door(key)
    wait_until(lambda: "no secure channel with the panel" in door.read_journal())
    with suppress(ValueError, RuntimeError):
        panel.send_command(STEADY_GREEN)
    door.present_images("member", "a card was not sent")
    assert not panel.library.is_sc_active(ADDRESS)
    assert (panel.list_cards(), door.read_levels(GREEN), door.read_levels(RELAY)) == ([], [0], [0])


def test_uncollected_card_expires(door, panel):
    panel.start_with_door()
    panel.wait_until_secure()
    with panel.library.lock:  # it stops polling, though not for long enough to lose the session
        door.present_images("member", "presented")
        time.sleep(CARD_LIFETIME_SECONDS + 2)
    door.set_input(TAMPER, 1)
    wait_until(lambda: panel.list_tamper_reports()[-1:] == [1])
    assert panel.list_cards() == []


def test_card_too_large_for_card_bits_is_a_fault_and_is_not_sent(door, panel):
    door.run_device("change", "Alice", "--card", "468:7041")
    panel.start_with_door()
    panel.wait_until_secure()
    door.present_images("member", "the facility code does not fit in card_bits = 26")
    assert panel.list_cards() == []

    wait_until(lambda: "card_bits" in door.run_device("log"))
    entries = door.run_device("log").splitlines()
    fault_index = next(index for index, entry in enumerate(entries) if "card_bits" in entry)
    assert "`presented` entry of `device log`" in entries[fault_index]
    assert {"presented", "Alice"} <= set(entries[fault_index - 1].split())
    fault = json.loads(door.run_device("status", "--json", check=False))["door"]["faults"]["card"]
    for text in (door.read_journal(), entries[fault_index], fault):
        assert not re.search(rf"\b(Alice|468|7041|{468 << 16 | 7041})\b", text)


def test_door_stays_online_and_sends_a_card_on_a_bus_with_seven_other_readers(door, panel):
    false_header = bytes([0x53, ADDRESS, 8, 0, 4])  # as a MAC or ciphertext can hold by chance
    panel.bus.other_traffic = b"".join(
        encode_packet(address, 1, bytes([POLL]))
        + encode_packet(address | 0x80, 1, b"\x50" + false_header)
        + encode_packet(address, 2, bytes([POLL]))[:-2]
        + b"\0\0"  # a bad CRC
        for address in range(7)
    )
    panel.start_with_door()
    panel.wait_until_secure()
    assert panel.send_command(STEADY_GREEN)
    door.present_images("member", "presented")
    assert set(wait_until(panel.list_cards)) == {(26, "ea0dc080")}
    assert panel.library.is_sc_active(ADDRESS)
    assert door.read_levels(GREEN)[-1] == 1  # the loss of the secure channel would have switched it off


def test_session_recorded_against_one_start_cannot_be_replayed_to_the_next(door, panel):
    script = ScriptedPanel(panel.bus.exchange_packet, ADDRESS)
    panel.start_door()
    assert script.connect_to_reader(KEY)
    assert script.send_command(LED, STEADY_GREEN_RECORD) == ACK
    door.stop_service()

    panel.start_door()
    levels = door.read_levels(GREEN)
    _, challenge_reply, *replies = map(panel.bus.exchange_packet, script.sent_packets)
    assert [reply.code for reply in replies] == [NAK, NAK]
    assert challenge_reply.payload[8:16] != script.reader_nonce
    assert door.read_levels(GREEN) == levels


def test_panel_pairs_from_the_default_key_and_the_key_survives_a_kill(door, panel, tmp_path):
    panel.start_door(config_key=None)
    wait_until(lambda: "no key: run `device pair`" in door.read_journal())
    assert "pairing window open" in door.run_device("pair")
    panel.start_polling(PANEL_KEY, may_use_default_key=True)
    wait_until(lambda: "the panel set its key" in door.run_device("log"))
    wait_until(lambda: "recovered" in door.read_journal())
    panel.stop_polling()
    door.stop_service("kill")

    panel.start_door(config_key=None)
    panel.start_polling(PANEL_KEY)
    panel.wait_until_secure()
    door.present_images("member", "presented")
    assert set(wait_until(panel.list_cards)) == {(26, "ea0dc080")}
    log = door.run_device("log", "--json")
    entries = [json.loads(line) for line in log.splitlines() if "OSDP pairing" in line]
    assert [entry["actor"] for entry in entries] == [get_user_name()] * 2
    assert PANEL_KEY.hex() not in (log + door.read_journal()).lower()
    assert (tmp_path / "state" / PAIRING_FILE_NAME).is_file()


def test_comset_changes_the_address_and_the_ports_speed(door, panel):
    script = ScriptedPanel(panel.bus.exchange_packet, ADDRESS)
    panel.start_door()
    door.run_device("pair")
    assert script.connect_to_reader(DEFAULT_KEY)
    assert (script.send_comset(5, 115200), script.send_keyset(PANEL_KEY)) == (COM, ACK)
    assert panel.bus.get_speed() == termios.B115200
    door.stop_service("kill")
    panel.start_door()
    assert script.connect_to_reader(PANEL_KEY)
    assert (script.address, panel.bus.get_speed()) == (5, termios.B115200)


def test_window_is_closed_by_zero_minutes_and_by_a_restart(door, panel):
    script = ScriptedPanel(panel.bus.exchange_packet, ADDRESS)
    panel.start_door()
    for minutes in (1, 0, 1):
        door.run_device("pair", "--minutes", minutes)
        assert script.connect_to_reader(DEFAULT_KEY) == bool(minutes)
    door.stop_service()
    panel.start_door()
    assert not script.connect_to_reader(DEFAULT_KEY)


def test_pair_without_an_osdp_table_is_an_error(door, tmp_path):
    door.start_service("")
    wait_until(lambda: "policy" in door.run_device("status", check=False))
    result = run_command(*DEVICE, "--state", tmp_path / "state", "pair", check=False)
    assert (result.returncode, result.stderr) == (
        1,
        "device: the running service's config has no [osdp] table\n",
    )


def test_unplugged_adapter_is_a_fault_and_the_exit_button_works(door, panel):
    panel.start_with_door()
    panel.wait_until_secure()
    panel.stop_polling()
    panel.bus.unplug_adapter()
    wait_until(lambda: "is it unplugged?" in door.read_journal())
    door.set_input(5, 0)
    wait_until(lambda: door.read_levels(RELAY) == [0, 1])
    assert "Traceback" not in door.read_journal()


def test_missing_port_error_names_the_port(door):
    door.start_service(f'[osdp]\nport = "/dev/earis-no-such-port"\nkey = "{KEY.hex()}"\n')
    wait_until(
        lambda: "cannot open /dev/earis-no-such-port (No such file or directory)" in door.read_journal()
    )
