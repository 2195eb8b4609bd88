"""Decoding timestamped edges into cards and keys."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from device.domain.wiegand import CARD_FRAME_LENGTHS, add_parity
from device.hardware.edges import Edge

# Readers space their pulses by 0.2 to 20 ms.
MIN_PULSE_INTERVAL_SECONDS, FRAME_GAP_SECONDS = 0.0001, 0.03
_KEYS = "0123456789*#"


class Card(NamedTuple):
    number: int  # facility_code << 16 | card_number


class Key(NamedTuple):
    character: str


class InvalidFrame(NamedTuple):
    reason: str  # it is logged, so it holds none of the bits


def decode_edges(edges: Iterable[Edge]) -> Iterator[Card | Key | InvalidFrame]:
    frame: list[Edge] = []
    for edge in sorted(edges):  # each line has its own queue in the kernel
        if frame and edge.time - frame[-1].time > FRAME_GAP_SECONDS:
            yield _decode_frame(frame)
            frame = []
        frame.append(edge)
    if frame:
        yield _decode_frame(frame)


def _decode_frame(edges: Sequence[Edge]) -> Card | Key | InvalidFrame:
    if any(second.time - first.time < MIN_PULSE_INTERVAL_SECONDS for first, second in pairwise(edges)):
        return InvalidFrame("pulses overlap; check the wiring of d0 and d1")
    length, value = len(edges), int("".join(str(edge.bit) for edge in edges), 2)
    if length in CARD_FRAME_LENGTHS:
        card = value % (1 << length - 1) >> 1
        return (
            Card(card) if add_parity(card, length) == value else InvalidFrame(f"bad parity in {length} bits")
        )
    if length not in (4, 8):
        return InvalidFrame(f"a frame of {length} bits; a card has 26 or 34, and a key 4 or 8")
    complement, key = divmod(value, 16)
    is_valid = key < len(_KEYS) and (length == 4 or complement ^ key == 15)
    return Key(_KEYS[key]) if is_valid else InvalidFrame(f"an invalid key of {length} bits")
