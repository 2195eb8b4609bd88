"""libosdp's peripheral device as a function from a command to its reply, with guards on its handshake."""

import os

import osdp
from osdp import Capability, commands

from device.domain.errors import EarisError
from device.integrations.osdp.nonce import NONCE_SIZE, seed_next_nonce
from device.integrations.osdp.packets import Code, Packet, parse_packet

# (capability, compliance level, count): cards as raw bits, a timed red and green LED, a timed buzzer
_CAPABILITIES = osdp.PDCapabilities(
    [(Capability.CardDataFormat, 1, 0), (Capability.LEDControl, 3, 1), (Capability.AudibleControl, 2, 1)]
)
_KEY_SIZE = 16
_MAX_COMMAND_SIZE = 256  # libosdp would search a longer one for packets, which would bypass the guards
_NONCE_OFFSET = 8  # in the payload of osdp_CCRYPT, after the reader's identifier


class _MemoryChannel(osdp.Channel):
    def __init__(self) -> None:
        self.command = self.reply = b""

    def read(self, max_bytes: int) -> bytes:
        chunk, self.command = self.command[:max_bytes], self.command[max_bytes:]
        return chunk

    def write(self, buf: bytes) -> int:
        self.reply = buf
        return len(buf)

    def flush(self) -> None:
        self.command = b""


class _UnthreadedDevice(osdp.PeripheralDevice):
    def stop(self) -> None:
        """`teardown` calls this, and the base class raises if `start` has not made a thread."""


class ProtocolEngine:
    """Calls `command_handler` from `process_command`, even for a command that is not authenticated."""

    def __init__(
        self, address: int, key: bytes | None, command_handler: osdp.CommandHandler, *, is_pairing: bool
    ) -> None:
        self._command_handler = command_handler
        self._channel = _MemoryChannel()
        self._is_default_key_selected = False
        self._last_command: Packet | None = None
        self._last_reply: Packet | None = None
        mode = osdp.LibFlag.InstallMode if is_pairing else osdp.LibFlag.EnforceSecure
        info = osdp.PDInfo(
            address,
            self._channel,
            scbk=key or os.urandom(_KEY_SIZE),  # libosdp needs a key, and no panel has this one
            flags=[mode, osdp.LibFlag.EnableNotification],
        )
        self._device = _UnthreadedDevice(info, _CAPABILITIES, osdp.LogLevel.Warning, self._handle_command)

    @property
    def is_secure(self) -> bool:
        """Whether a secure channel is active under a key other than the default key."""
        return self._device.is_sc_active() and not self._is_default_key_selected

    @property
    def is_using_default_key(self) -> bool:
        return self._device.is_sc_active() and self._is_default_key_selected

    def process_command(self, command: Packet) -> Packet | None:
        """Return the reply, if there is one. Raises `EarisError` rather than send an unseeded nonce."""
        if command.code == Code.PANEL_CRYPTOGRAM and command == self._last_command:
            return self._last_reply  # the panel missed the reply
        if not self._is_command_allowed(command):
            return None
        previous_reply, self._last_reply = self._last_reply, None
        nonce = seed_next_nonce() if command.code == Code.CHALLENGE else None
        self._channel.command, self._channel.reply = command.wire_bytes, b""
        self.refresh_state()
        reply = parse_packet(self._channel.reply) if self._channel.reply else None
        if reply != previous_reply and _get_nonce(reply) not in (None, nonce):  # a repeat keeps its nonce
            raise EarisError("libosdp did not use the seeded nonce, so the secure channel was refused")
        self._last_command, self._last_reply = command, reply
        return reply

    def refresh_state(self) -> None:
        """Call regularly, so that a secure channel times out."""
        self._device.ctx.refresh()
        while self._device.get_command(timeout=0):  # libosdp also queues each command, without limit
            pass

    def submit_event(self, event: osdp.Event) -> None:
        if self.is_secure:
            self._device.submit_event(event)

    def flush_events(self) -> int:
        return self._device.flush_events()

    def close(self) -> None:
        self._device.teardown()

    def _is_command_allowed(self, command: Packet) -> bool:
        if len(command.wire_bytes) > _MAX_COMMAND_SIZE:
            return False
        if command.code == Code.PANEL_CRYPTOGRAM:
            # Without a new challenge, libosdp checks it against the previous session's keys, or zeros.
            return _get_nonce(self._last_reply) is not None
        if command.code == Code.KEYSET:
            # Under any other key, libosdp acknowledges it before the handler can save or refuse it.
            return not self.is_secure
        return True

    def _handle_command(self, command: osdp.Command) -> osdp.Command | None:
        if not isinstance(command, commands.Notification):
            return self._command_handler(command)
        if command.type is osdp.NotificationType.SecureChannelStatus:
            self._is_default_key_selected = command.scbk_d
        return None


def _get_nonce(reply: Packet | None) -> bytes | None:
    if reply and reply.code == Code.READER_CRYPTOGRAM:
        return reply.payload[_NONCE_OFFSET : _NONCE_OFFSET + NONCE_SIZE]
    return None
