import os
import pty
import subprocess
import sys

import pytest

from deploy import relay_polarity
from deploy.relay_polarity import PolarityError, check_polarity, format_first_config
from device.service.config import read_config

ACTIVE_LOW = {"relay": 17, "inverted": ["relay"]}


@pytest.fixture
def config_path(tmp_path):
    return tmp_path / "door.toml"


@pytest.mark.parametrize(
    ("level", "action", "is_high_when_locked"),
    [
        ("active-high", "unlock", False),
        ("active-low", "unlock", True),
        ("active-high", "lock", True),
        ("active-low", "lock", False),
    ],
)
def test_options_set_the_locked_level(config_path, level, action, is_high_when_locked):
    config_path.write_text(format_first_config({"--relay": level, "--energise-to": action}))
    pins = read_config(config_path).pins
    assert (pins.get_level("relay", False), pins.fail_safe) == (is_high_when_locked, action == "lock")


@pytest.mark.parametrize(
    ("keys", "installed_pins", "options"),
    [
        ("inverted = []\nfail_safe = false", None, {}),
        ("inverted = []\nfail_safe = false", ACTIVE_LOW, {}),
        ("", None, {"--relay": "active-high", "--energise-to": "unlock"}),
        ("", {"relay": 17}, {}),
        ('inverted = ["relay"]', ACTIVE_LOW, {"--relay": "active-low"}),
    ],
)
def test_stated_or_unchanged_polarity_is_accepted(config_path, keys, installed_pins, options):
    config_path.write_text(f"[pins]\nrelay = 17\n{keys}")
    assert check_polarity(config_path, installed_pins, options) is None


@pytest.mark.parametrize(
    ("keys", "installed_pins", "options", "message"),
    [
        ("fail_safe = false", None, {}, r"must set \[pins\] inverted"),
        ("inverted = []", None, {}, r"must set \[pins\] fail_safe"),
        ("", ACTIVE_LOW, {}, r"must set \[pins\] inverted"),
        ("", {"relay": 17, "fail_safe": True}, {}, r"must set \[pins\] fail_safe"),
        ("", {"relay": 17}, {"--relay": "active-low"}, "--relay active-low contradicts"),
        ("inverted = [", None, {}, "cannot read"),
    ],
)
def test_guessed_or_contradicted_polarity_is_rejected(config_path, keys, installed_pins, options, message):
    config_path.write_text(f"[pins]\nrelay = 17\n{keys}")
    with pytest.raises(PolarityError, match=message):
        check_polarity(config_path, installed_pins, options)


def run_on_terminal(config_path, typed_bytes):
    controller, terminal = pty.openpty()
    try:
        os.write(controller, typed_bytes)
        command = [sys.executable, "-I", relay_polarity.__file__, "create", config_path]
        return subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    finally:
        os.close(controller)
        os.close(terminal)


def test_prompt_has_no_default_and_repeats_until_the_value_is_valid(config_path):
    result = run_on_terminal(config_path, b"\nyes\nactive-low\nlock\n")
    pins = read_config(config_path).pins
    assert (pins.inverted, pins.fail_safe) == ({"relay"}, True)
    assert result.stderr.count("--relay (active-high or active-low): ") == 3


def test_end_of_input_at_the_prompt_creates_no_config(config_path):
    result = run_on_terminal(config_path, b"active-low\n\x04")
    assert (result.returncode, config_path.exists()) == (1, False)
    assert "no value was entered for --energise-to" in result.stderr
