"""A fake lgpio for the container. The pins are files, which keep their level as real ones do."""

from pathlib import Path

from device.hardware.boards import DirectoryBoard

SET_PULL_UP = 32
error = OSError
_board = DirectoryBoard(Path("/var/lib/earis/pins"))


def gpiochip_open(number):
    return number


def gpiochip_close(chip):
    pass


def gpio_get_chip_info(chip):
    return [0, 54, f"gpiochip{chip}", "pinctrl-rp1"]


def gpio_claim_output(chip, pin, level):
    _board.claim_output(pin, bool(level))


def gpio_claim_input(chip, pin, flags):
    _board.claim_input(pin, flags == SET_PULL_UP)


def gpio_write(chip, pin, level):
    _board.write_level(pin, bool(level))


def gpio_read(chip, pin):
    return int(_board.read_level(pin))
