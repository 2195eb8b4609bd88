"""An OSDP panel that sends one command at a time, including those that libosdp's panel never sends."""

import os
from binascii import crc_hqx

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from device.integrations.config import WELL_KNOWN_OSDP_KEY as DEFAULT_KEY

POLL, IDENTIFY, LED, COMSET, KEYSET, CHALLENGE, CRYPTOGRAM = 0x60, 0x61, 0x69, 0x6E, 0x75, 0x76, 0x77
ACK, NAK, CARD, COM, INITIAL_MAC = 0x40, 0x41, 0x50, 0x54, 0x78
STEADY_GREEN_RECORD = bytes([0] * 9 + [1, 1, 0, 2, 0])


def encode_packet(address, sequence_number, body, security_block=b"", compute_mac=None):
    size = 7 + len(security_block) + len(body) + (4 if compute_mac else 0)
    control = sequence_number | 0x04 | (0x08 if security_block else 0)
    content = bytes([0x53, address, *size.to_bytes(2, "little"), control]) + security_block + body
    content += compute_mac(content)[:4] if compute_mac else b""
    return b"\xff" + content + crc_hqx(content, 0x1D0F).to_bytes(2, "little")


def encrypt_blocks(key, blocks, iv=bytes(16)):
    return Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(blocks)


def pad_blocks(content):
    return content + b"\x80" + bytes(-(len(content) + 1) % 16)


class ScriptedPanel:
    """`exchange_packet` takes a command's bytes, and returns the reply as a `Packet`, or None."""

    def __init__(self, exchange_packet, address):
        self.address = address
        self.sent_packets = []
        self.reader_nonce = None
        self._exchange_packet = exchange_packet
        self._sequence_number = 0
        self._is_secure = False

    def restart_link(self):
        self._sequence_number, self._is_secure = 0, False

    def connect_to_reader(self, key):
        """Restart the link, and return whether a secure channel starts."""
        self.restart_link()
        return self.send_command(IDENTIFY, b"\0") is not None and self.start_secure_channel(key)

    def start_secure_channel(self, key):
        nonce, key_type = os.urandom(8), int(key != DEFAULT_KEY)
        self._is_secure = False
        self.reader_nonce = self.send_packet(bytes([CHALLENGE]) + nonce, bytes([3, 0x11, key_type])).payload[
            8:16
        ]
        self._encryption_key, *self._mac_keys = (
            encrypt_blocks(key, bytes([1, purpose]) + nonce[:6] + bytes(8)) for purpose in (0x82, 1, 2)
        )
        cryptogram = encrypt_blocks(self._encryption_key, self.reader_nonce + nonce)
        reply = self.send_packet(bytes([CRYPTOGRAM]) + cryptogram, bytes([3, 0x13, key_type]))
        self._is_secure, self._last_mac = reply.code == INITIAL_MAC, reply.payload
        return self._is_secure

    def send_command(self, code, payload=b""):
        """Return the reply's code, or None if there is no reply."""
        if not self._is_secure:
            reply = self.send_packet(bytes([code]) + payload)
            return reply and reply.code
        if payload:
            iv = bytes(byte ^ 0xFF for byte in self._last_mac)
            payload = encrypt_blocks(self._encryption_key, pad_blocks(payload), iv)
        block = bytes([2, 0x17 if payload else 0x15])
        reply = self.send_packet(bytes([code]) + payload, block, self._advance_mac)
        if reply and reply.has_mac:
            assert self._advance_mac(reply.wire_bytes[1:-6])[:4] == reply.payload[-4:]
        return reply and reply.code

    def send_keyset(self, key):
        return self.send_command(KEYSET, bytes([1, 16]) + key)

    def send_comset(self, address, baud_rate):
        code = self.send_command(COMSET, bytes([address]) + baud_rate.to_bytes(4, "little"))
        if code == COM:
            self.address = address
        return code

    def poll_reader(self):
        """Return the replies' codes, from enough polls to empty the reader's queue."""
        return [self.send_command(POLL) for _ in range(4)]

    def send_packet(self, body, security_block=b"", compute_mac=None):
        packet = encode_packet(self.address, self._sequence_number, body, security_block, compute_mac)
        self.sent_packets.append(packet)
        self._sequence_number = self._sequence_number % 3 + 1
        return self._exchange_packet(packet)

    def _advance_mac(self, content):
        blocks = pad_blocks(content) if len(content) % 16 else content
        iv = (self._last_mac + encrypt_blocks(self._mac_keys[0], blocks[:-16], self._last_mac))[-16:]
        self._last_mac = encrypt_blocks(self._mac_keys[1], blocks[-16:], iv)
        return self._last_mac
