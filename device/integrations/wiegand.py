"""Card numbers in the 26-bit and 34-bit Wiegand formats, as an access panel expects them."""

from device.domain.errors import EarisError
from device.domain.wiegand import add_parity


def encode_wiegand_frame(card: int, bits: int) -> bytes:
    """The frame is right-padded to whole bytes."""
    if card >> bits - 2:  # truncated, it would be another card
        # The message becomes a fault, so it holds no part of the card number.
        raise EarisError(f"the facility code does not fit in card_bits = {bits}")
    return (add_parity(card, bits) << -bits % 8).to_bytes((bits + 7) // 8)
