from hypothesis import given
from hypothesis import strategies as st

from device.integrations.osdp.packets import PacketDecoder
from tests.osdp_panel import POLL, encode_packet

POLL_PACKET = encode_packet(9, 1, bytes([POLL]))


def decode_chunks(*chunks):
    decoder = PacketDecoder()
    packets = [packet for chunk in chunks for packet in decoder.decode_bytes(chunk)]
    return [packet.wire_bytes for packet in packets + decoder.decode_bytes(b"", is_line_idle=True)]


@given(st.lists(st.binary(min_size=1, max_size=40), max_size=5), st.integers(1, 50))
def test_packets_are_decoded_however_they_are_split(bodies, chunk_size):
    packets = [encode_packet(0x81, 2, body) for body in bodies]
    stream = b"".join(packets)
    chunks = [stream[index : index + chunk_size] for index in range(0, len(stream), chunk_size)]
    assert decode_chunks(*chunks) == packets


@given(st.lists(st.sampled_from([0x53, 0xFF, 0, 4, 8, 9, 12]), max_size=30).map(bytes))
def test_packet_after_noise_is_decoded(noise):
    assert decode_chunks(noise + bytes(16), POLL_PACKET)[-1] == POLL_PACKET


def test_packet_inside_another_readers_reply_is_not_decoded():
    reply = encode_packet(0x81, 1, b"\x50" + POLL_PACKET)
    assert decode_chunks(reply[:-2], reply[-2:]) == [reply]


def test_corrupt_and_truncated_packets_are_dropped():
    long_packet = encode_packet(1, 1, bytes(100))
    assert decode_chunks(POLL_PACKET[:-1] + b"\0", long_packet[:20], POLL_PACKET) == [POLL_PACKET]


def test_packet_with_a_checksum_and_no_mark_is_decoded():
    content = bytes([0x53, 9, 7, 0, 2, POLL])
    [packet] = PacketDecoder().decode_bytes(content + bytes([-sum(content) % 256]))
    assert (packet.address, packet.sequence_number, packet.code, packet.has_mac) == (9, 2, POLL, False)
