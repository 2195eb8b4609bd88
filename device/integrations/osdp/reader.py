"""Which of a panel's commands the reader accepts, inside and outside the pairing window."""

from collections.abc import Callable
from typing import Literal, get_args

import osdp
from osdp import commands

from device.domain.errors import EarisError
from device.domain.events import Notice
from device.integrations.config import BaudRate
from device.integrations.osdp.packets import Packet
from device.integrations.osdp.pairing_window import PairingWindow
from device.integrations.osdp.protocol import ProtocolEngine
from device.integrations.osdp.settings import ReaderSettings

# "paired": made for pairing, and has since taken a key, which ends its use of the default key
type _EngineMode = Literal["secure", "pairing", "paired"]


class Reader:
    """Handles KEYSET and COMSET. `command_handler` gets the other commands, only over a secure channel."""

    def __init__(
        self,
        settings: ReaderSettings,
        window: PairingWindow,
        command_handler: osdp.CommandHandler,
        post_notice: Callable[[Notice], None],
    ) -> None:
        self._settings, self._window = settings, window
        self._command_handler, self._post_notice = command_handler, post_notice
        self._start_engine()

    def run_step(self, command: Packet | None) -> Packet | None:
        """Return the reply to `command`. Call it regularly even with None, for the timeouts."""
        if notice := self._window.close_if_expired():
            self._post_notice(notice)
        if self._is_restart_due(is_link_restart=command is not None and command.sequence_number == 0):
            previous_address = self.address
            self.engine.close()
            self._start_engine()
            if self.address != previous_address:
                return None
        if command:
            return self.engine.process_command(command)
        self.engine.refresh_state()
        return None

    def _start_engine(self) -> None:
        is_pairing = self._window.is_open
        self._mode: _EngineMode = "pairing" if is_pairing else "secure"
        self.address, self.baud_rate = self._settings.address, self._settings.baud_rate
        self.engine = ProtocolEngine(
            self.address, self._settings.key, self._handle_command, is_pairing=is_pairing
        )

    def _is_restart_due(self, *, is_link_restart: bool) -> bool:
        """An engine's mode is fixed. A new one resets the link, so a panel with the key is not cut off."""
        is_open = self._window.is_open
        if self._mode == ("pairing" if is_open else "secure"):
            return False
        is_unsaved = (self.address, self.baud_rate) != (self._settings.address, self._settings.baud_rate)
        is_in_use = self.engine.is_secure or (self._mode == "paired" and not is_open)
        return is_link_restart or is_unsaved or not is_in_use

    def _handle_command(self, command: osdp.Command) -> osdp.Command | None:
        is_secure = self.engine.is_secure
        is_pairing = self.engine.is_using_default_key and self._window.is_open
        try:
            match command:
                case commands.Keyset(data=key) if is_pairing:
                    self._settings.save_values(self.address, self.baud_rate, key)
                    self._mode = "paired"
                    self._post_notice(self._window.close_after_keyset())
                case commands.Comset() if is_pairing or (is_secure and self._window.accepts_comset):
                    self._apply_comset(command, is_saved=is_secure)
                case commands.ComsetDone():
                    pass
                case _ if is_secure:
                    return self._command_handler(command)
                case _:
                    raise osdp.NakError(osdp.NakCode.Record)
        except EarisError as error:
            self._post_notice(self._window.create_notice(f"command refused: {error}"))
            raise osdp.NakError(osdp.NakCode.Record) from error
        return None

    def _apply_comset(self, command: commands.Comset, *, is_saved: bool) -> None:
        """Under the default key, the values are saved with the panel's key, or lapse with the window."""
        if command.baud_rate not in get_args(BaudRate):
            raise EarisError(f"baud_rate = {command.baud_rate} is not supported")
        if is_saved:
            self._settings.save_values(command.address, command.baud_rate)
        self.address, self.baud_rate = command.address, command.baud_rate
        values = f"address = {self.address}, baud_rate = {self.baud_rate}"
        self._post_notice(self._window.create_notice(f"command accepted: {values}"))
