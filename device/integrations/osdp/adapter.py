"""The door as a card reader on an access panel's OSDP bus: a match sends a card, and the panel decides."""

import logging
import math
import time
from contextlib import closing
from pathlib import Path

import osdp
from osdp import commands, events

from device.domain.errors import EarisError
from device.domain.events import ComponentStatus, DoorEvent, PanelSignal
from device.integrations.adapter import AdapterLink
from device.integrations.config import OsdpConfig
from device.integrations.osdp.indicators import Indicators
from device.integrations.osdp.packets import Packet
from device.integrations.osdp.pairing_window import PairingWindow
from device.integrations.osdp.port import BusPort
from device.integrations.osdp.reader import Reader
from device.integrations.osdp.settings import ReaderSettings
from device.integrations.wiegand import encode_wiegand_frame

CARD_LIFETIME_SECONDS = 2.0  # delivered any later, a card could open the door after its owner has left
HANDSHAKE_TIMEOUT_SECONDS = 10.0
_STEP_SECONDS = 0.025  # times the LED and the buzzer; a command is answered as soon as it arrives

log = logging.getLogger(__name__)


class OsdpAdapter:
    name = "osdp"

    def __init__(self, config: OsdpConfig, state_directory: Path, window: PairingWindow) -> None:
        self._config, self._state_directory, self._window = config, state_directory, window

    def run_until_stopped(self, link: AdapterLink) -> None:
        settings = ReaderSettings(self._config, self._state_directory)
        with (
            closing(BusPort(self._config.port, settings.baud_rate)) as port,
            closing(Session(settings, self._window, link, self._config.card_bits)) as session,
        ):
            while not link.stop_event.is_set():
                if reply := session.run_step(port.receive_command(session.reader.address, _STEP_SECONDS)):
                    port.send_reply(reply)
                port.set_baud_rate(session.reader.baud_rate)


class Session:
    """Passes cards and the tamper switch to the panel, and its signals to the door."""

    def __init__(
        self, settings: ReaderSettings, window: PairingWindow, link: AdapterLink, card_bits: int
    ) -> None:
        self.reader = Reader(settings, window, self._handle_command, link.post_event)
        self._settings = settings
        self._link = link
        self._card_bits = card_bits
        self._started_at = time.monotonic()
        self._card_expires_at = math.inf
        self._indicators = Indicators()
        self._signal = PanelSignal()
        self._last_status: ComponentStatus | None = None
        self._status_sent: bytes | None = None

    def run_step(self, command: Packet | None) -> Packet | None:
        """Return the reply to `command`."""
        now = time.monotonic()
        self._update_event_queue(now)
        if command and not command.has_mac:  # in pairing mode, libosdp would answer a plain poll with a card
            self._flush_events()
        reply = self.reader.run_step(command)
        self._report_status(now)
        self._forward_signal()
        return reply

    def close(self) -> None:
        self.reader.engine.close()
        self._link.post_event(PanelSignal())

    def _update_event_queue(self, now: float) -> None:
        engine = self.reader.engine
        if not engine.is_secure or now >= self._card_expires_at:
            self._flush_events()
        for event in self._link.drain_events():
            if event.kind == "presented":  # a denial may have a card too
                self._submit_card(event, now)
        if engine.is_secure and (status := self._encode_local_status()) != self._status_sent:
            engine.submit_event(events.Status(type=osdp.StatusReportType.Local, report=status))
            self._status_sent = status

    def _flush_events(self) -> None:
        self._card_expires_at = math.inf
        if self.reader.engine.flush_events() or not self.reader.engine.is_secure:
            self._status_sent = None

    def _submit_card(self, event: DoorEvent, now: float) -> None:
        is_expired = now - event.monotonic_time >= CARD_LIFETIME_SECONDS
        if event.card is None or not self.reader.engine.is_secure or is_expired:
            log.warning("a card was not sent, as the panel was offline")
            return
        try:
            frame = encode_wiegand_frame(event.card, self._card_bits)
        except EarisError as error:
            # A fault reaches the system journal, where `device remove` could not erase a name.
            fault = f"not sent, as {error}; the preceding `presented` entry of `device log` names the person"
            self._link.post_event(ComponentStatus("card", fault))
            return
        self._link.post_event(ComponentStatus("card"))
        self._flush_events()
        self.reader.engine.submit_event(events.CardRead(data=frame, bits=self._card_bits))
        self._card_expires_at = event.monotonic_time + CARD_LIFETIME_SECONDS

    def _report_status(self, now: float) -> None:
        fault = self._settings.fault
        if not fault and not self.reader.engine.is_secure:
            if now - self._started_at <= HANDSHAKE_TIMEOUT_SECONDS:
                return
            line = f"address {self.reader.address}, baud rate {self.reader.baud_rate}"
            fault = f"no secure channel with the panel: check the wiring, {line} and key"
        if (status := ComponentStatus(OsdpAdapter.name, fault)) != self._last_status:
            self._link.post_event(status)
            self._last_status = status

    def _forward_signal(self) -> None:
        if not self.reader.engine.is_secure:  # an offline panel cannot switch the buzzer off
            self._indicators = Indicators()
        if (signal := self._indicators.get_signal(time.monotonic())) != self._signal:
            self._link.post_event(signal)
            self._signal = signal

    def _handle_command(self, command: osdp.Command) -> osdp.Command | None:
        match command:
            case commands.LED() | commands.Buzzer():
                self._indicators.apply_command(command, time.monotonic())
                return None
            case commands.Status(type=osdp.StatusReportType.Local):
                return commands.Status(type=command.type, report=self._encode_local_status())
        raise osdp.NakError(osdp.NakCode.Record)

    def _encode_local_status(self) -> bytes:
        is_tampered, has_power_failure = "tamper" in self._link.get_state().alarms, False
        return bytes([is_tampered, has_power_failure])
