"""Splitting the bytes on an OSDP bus into packets.

libosdp takes one packet a refresh, searches other readers' replies for a start byte, and ends its secure
channel at any bad checksum. So it is given only whole, valid packets.
"""

from binascii import crc_hqx
from enum import IntEnum
from typing import NamedTuple

BROADCAST_ADDRESS = 0x7F

_MARK, _START = b"\xff", b"\x53"
_HEADER_SIZE = 5  # start, address, length (2 bytes), control
_MAX_PACKET_SIZE = 1440  # the most that the standard lets a panel send to another device
_SEQUENCE_MASK, _CRC_FLAG, _SECURITY_BLOCK_FLAG = 0x03, 0x04, 0x08
_FIRST_MAC_BLOCK_TYPE = 0x15  # lower types belong to the handshake
_CRC_INITIAL_VALUE = 0x1D0F


class Code(IntEnum):
    """The standard's osdp_KEYSET, osdp_CHLNG and osdp_SCRYPT commands, and its osdp_CCRYPT reply."""

    KEYSET = 0x75
    CHALLENGE = 0x76
    PANEL_CRYPTOGRAM = 0x77
    READER_CRYPTOGRAM = 0x76


class Packet(NamedTuple):
    wire_bytes: bytes  # with the mark byte, if it had one
    address: int  # a reply's has the top bit set
    sequence_number: int  # 0 restarts the link
    has_mac: bool
    code: int
    payload: bytes  # with the MAC, if it has one


def parse_packet(wire_bytes: bytes) -> Packet | None:
    """Return None if the checksum is wrong, or the packet has no command or reply code."""
    content = wire_bytes.removeprefix(_MARK)
    control = content[_HEADER_SIZE - 1]
    if control & _CRC_FLAG:
        is_valid = crc_hqx(content[:-2], _CRC_INITIAL_VALUE) == int.from_bytes(content[-2:], "little")
        body = content[_HEADER_SIZE:-2]
    else:
        is_valid, body = sum(content) % 256 == 0, content[_HEADER_SIZE:-1]
    block_size = max(body[0], 2) if body and control & _SECURITY_BLOCK_FLAG else 0
    if not is_valid or block_size >= len(body):
        return None
    has_mac = block_size > 0 and body[1] >= _FIRST_MAC_BLOCK_TYPE
    code, payload = body[block_size], body[block_size + 1 :]
    return Packet(wire_bytes, content[1], control & _SEQUENCE_MASK, has_mac, code, payload)


class PacketDecoder:
    def __init__(self) -> None:
        self._buffer = b""

    def decode_bytes(self, received: bytes, *, is_line_idle: bool = False) -> list[Packet]:
        """Return the packets that `received` completes.

        With `is_line_idle`, an incomplete packet is noise, and the search resumes after its start byte.
        """
        buffer = self._buffer + received
        packets: list[Packet] = []
        index = 0  # of the first byte that is not yet consumed
        while (start := buffer.find(_START, index)) >= 0:
            if start > index:
                index = start - buffer.endswith(_MARK, 0, start)
            size = int.from_bytes(buffer[start + 2 : start + 4], "little")
            is_plausible = _HEADER_SIZE < size <= _MAX_PACKET_SIZE
            is_incomplete = len(buffer) < start + (size if is_plausible else _HEADER_SIZE)
            if is_incomplete and not is_line_idle:
                self._buffer = buffer[index:]
                return packets
            if is_plausible and not is_incomplete and (packet := parse_packet(buffer[index : start + size])):
                packets.append(packet)
                index = start + size
            else:
                index = start + 1
        self._buffer = _MARK if buffer.endswith(_MARK, index) else b""
        return packets
