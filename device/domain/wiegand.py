"""The 26-bit and 34-bit Wiegand card formats: even parity, the facility code and number, then odd parity."""

CARD_FRAME_LENGTHS = (26, 34)


def add_parity(card: int, frame_length: int) -> int:
    """Each parity bit covers the half of the data that is next to it."""
    data_length = frame_length - 2
    first_half, second_half = divmod(card, 1 << data_length // 2)
    even_parity, odd_parity = first_half.bit_count() % 2, 1 - second_half.bit_count() % 2
    return (even_parity << data_length | card) << 1 | odd_parity
