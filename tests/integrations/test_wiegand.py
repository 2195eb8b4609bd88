import pytest

from device.domain.errors import EarisError
from device.integrations.wiegand import encode_wiegand_frame


@pytest.mark.parametrize(
    ("card", "bits", "expected"),
    [  # the first two are the worked examples in the manual of the Civintec CN56 reader
        (0xD41B81, 26, "1 11010100 0001101110000001 0 000000"),
        (0x89D41B81, 34, "1 1000100111010100 0001101110000001 1 000000"),
        (0, 26, "0 00000000 0000000000000000 1 000000"),
    ],
)
def test_frame_matches_worked_examples(card, bits, expected):
    assert "".join(f"{byte:08b}" for byte in encode_wiegand_frame(card, bits)) == expected.replace(" ", "")


def test_card_too_large_for_the_format_is_rejected():
    with pytest.raises(EarisError, match=r"^the facility code does not fit in card_bits = 26$"):
        encode_wiegand_frame(256 << 16 | 7, 26)
