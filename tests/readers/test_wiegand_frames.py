import random

import pytest

from device.hardware.edges import Edge
from device.readers.wiegand.frames import Card, InvalidFrame, Key, decode_edges
from tests.door_support import encode_card, encode_keys


def create_edges(bits, interval_seconds=0.002, start_time=0):
    return [Edge(start_time + index * interval_seconds, int(bit)) for index, bit in enumerate(bits)]


def decode_bits(bits):
    [frame] = decode_edges(create_edges(bits))
    return frame


@pytest.mark.parametrize(
    ("bits", "card"), [(f"1{0xD41B81:024b}0", 0xD41B81), (f"1{0x89D41B81:032b}1", 0x89D41B81)]
)
def test_frames_from_a_readers_manual_decode(bits, card):
    assert decode_bits(bits) == Card(card)


@pytest.mark.parametrize("frame_length", [26, 34])
def test_any_flipped_lost_or_added_bit_is_invalid(frame_length):
    rng = random.Random(0)
    for card in [0, 2 ** (frame_length - 2) - 1, *(rng.getrandbits(frame_length - 2) for _ in range(20))]:
        bits = encode_card(card, frame_length)
        assert decode_bits(bits) == Card(card)
        for index, bit in enumerate(bits):
            for replacement in ["10"[int(bit)], "", bit * 2]:
                assert isinstance(decode_bits(bits[:index] + replacement + bits[index + 1 :]), InvalidFrame)


@pytest.mark.parametrize("frame_length", [4, 8])
def test_only_the_twelve_keys_decode(frame_length):
    frames = {f"{value:0{frame_length}b}" for value in range(2**frame_length)}
    keys = {bits: frame.character for bits in frames if isinstance(frame := decode_bits(bits), Key)}
    assert keys == dict(zip(encode_keys("0123456789*#", frame_length), "0123456789*#", strict=True))
    assert keys.get("11100001", "1") == keys.get("0001", "1") == "1"


@pytest.mark.parametrize("interval_seconds", [0.0002, 0.02])
def test_timestamps_order_the_edges_and_separate_the_frames(interval_seconds):
    edges = create_edges(encode_card(7), interval_seconds, start_time=1.8e9)
    edges += create_edges("0101", interval_seconds, start_time=edges[-1].time + 0.05)
    random.Random(0).shuffle(edges)
    assert list(decode_edges(edges)) == [Card(7), Key("5")]


def test_pulses_on_both_lines_at_once_are_invalid():
    [frame] = decode_edges([Edge(0, 0), Edge(0.00001, 1), Edge(0.002, 0), Edge(0.00201, 1)])
    assert "check the wiring" in frame.reason
