import sys
from unittest.mock import call

import pytest

from device.domain.errors import HardwareError
from device.domain.pin_roles import INPUT_ROLES
from device.hardware import boards
from device.hardware.boards import DirectoryBoard, GpioBoard, SimulatedBoard
from device.hardware.config import PinsConfig
from device.hardware.pins import Pins, reset_outputs

HEADER = 104


@pytest.fixture
def pi(lgpio, tmp_path, monkeypatch):
    """A Pi 5 whose header chip comes after another chip, and after one that cannot be opened."""

    def open_chip(number):
        if number == 1:
            raise lgpio.error("can not open gpiochip")
        return 100 + number

    for number in (0, 1, 4):
        (tmp_path / f"gpiochip{number}").touch()
    lgpio.gpiochip_open.side_effect = open_chip
    lgpio.gpio_get_chip_info.side_effect = lambda chip: [
        0,
        54,
        "",
        "pinctrl-rp1" if chip == HEADER else "other",
    ]
    monkeypatch.setattr(boards, "DEVICE_DIRECTORY", tmp_path)
    monkeypatch.setitem(sys.modules, "lgpio", lgpio)
    return lgpio


@pytest.mark.parametrize(
    ("inverted", "fail_safe", "locked"),
    [([], False, 0), (["relay"], False, 1), ([], True, 1), (["relay"], True, 0)],
)
def test_relay_is_claimed_and_released_at_its_locked_level(pi, inverted, fail_safe, locked):
    pins = Pins(PinsConfig(17, inverted=frozenset(inverted), fail_safe=fail_safe), GpioBoard())
    assert pi.gpio_claim_output.call_args_list[0] == call(HEADER, 17, locked)
    pi.gpio_claim_input.assert_called_once_with(HEADER, 27, lFlags=pi.SET_PULL_UP)
    pi.gpio_write.assert_not_called()
    pins.set_output("relay", True)
    pins.close()
    assert pi.gpio_write.call_args_list == [call(HEADER, 17, 1 - locked), call(HEADER, 17, locked)]
    assert pi.gpiochip_close.call_args_list == [call(100), call(HEADER)]


def test_wiegand_lines_deliver_timestamped_edges(pi):
    source = GpioBoard().claim_wiegand(20, 21)
    claims = [call(HEADER, pin, pi.FALLING_EDGE, pi.SET_PULL_UP) for pin in (20, 21)]
    assert pi.gpio_claim_alert.call_args_list == claims
    callbacks = {each.args[1]: each.args[3] for each in pi.callback.call_args_list}
    callbacks[21](0, 21, 0, 1_000_000_000)
    callbacks[20](0, 20, 0, 1_002_000_000)
    assert source.read_edges(0) == [(1.0, 1), (1.002, 0)]
    assert source.read_edges(0) == []


def test_wiegand_file_gives_each_complete_new_line_once(tmp_path):
    def append_and_read(text):
        with (tmp_path / "wiegand").open("a", newline="") as file:
            file.write(text)
        return "".join(str(edge.bit) for edge in source.read_edges(0))

    (tmp_path / "wiegand").write_text("1111\n")
    source = DirectoryBoard(tmp_path).claim_wiegand(20, 21)
    assert [append_and_read(text) for text in ["", "01", "01\r\n", "x1\n\n", ""]] == ["", "", "0101", "", ""]
    (tmp_path / "wiegand").unlink()
    assert source.read_edges(0) == []
    assert append_and_read("0011\n") == "0011"


def test_busy_pin_error_names_the_pin(pi):
    pi.gpio_claim_output.side_effect = pi.error("GPIO busy")
    with pytest.raises(HardwareError, match="GPIO 17: GPIO busy"):
        reset_outputs(PinsConfig(17))


def test_missing_header_error_names_the_gpio_group(pi, tmp_path):
    (tmp_path / "gpiochip4").unlink()
    with pytest.raises(HardwareError, match="group gpio"):
        GpioBoard()


@pytest.mark.parametrize(
    ("failure", "advice"),
    [("FileNotFoundError('.lgd-nfy-3')", "writable working directory"), ("ImportError", "apt")],
)
def test_lgpio_import_error_gives_a_remedy(tmp_path, monkeypatch, failure, advice):
    (tmp_path / "lgpio.py").write_text(f"raise {failure}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(HardwareError, match=advice):
        GpioBoard()


@pytest.mark.parametrize("inverted", [False, True])
def test_open_circuit_presses_no_button_and_activates_the_contacts(inverted):
    board = SimulatedBoard()
    board.levels = dict.fromkeys([27, 5, 6, 16], True)
    inverted_roles = frozenset(INPUT_ROLES if inverted else ())
    pins = Pins(PinsConfig(17, exit_button=5, door_contact=6, tamper=16, inverted=inverted_roles), board)
    expected = {"button": False, "exit_button": False, "door_contact": True, "tamper": True}
    assert pins.inputs == {role: active != inverted for role, active in expected.items()}


def test_inputs_are_debounced():
    board = SimulatedBoard()
    pins = Pins(PinsConfig(17), board)
    changes = []
    for cycle, level in enumerate([0, 1, 0, 0, 1, 0, 0, 0, 0]):
        board.levels[27] = bool(level)
        changes.append(pins.poll_inputs(0.025 * cycle))
    assert changes == [[]] * 7 + [["button"], []]


def test_simulated_outputs_persist_until_reset(tmp_path):
    config = PinsConfig(17, simulated=tmp_path)
    Pins(config, DirectoryBoard(tmp_path)).set_output("relay", True)
    assert (tmp_path / "gpio17").read_text() == "1\n"
    reset_outputs(config)
    history = [line.split()[1:] for line in (tmp_path / "history").read_text().splitlines()]
    assert [level for pin, level in history if pin == "17"] == ["0", "1", "0"]
