from pathlib import Path

from tests.compatibility.interface import list_interface


def test_every_released_command_flag_key_and_field_still_exists():
    released = Path(__file__).with_name("released_interface.txt").read_text().splitlines()
    assert "device enrol --from" in released
    assert sorted(set(released) - set(list_interface())) == []
