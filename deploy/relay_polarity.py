"""Make sure that the config to install holds a relay polarity that the user has stated.

It runs on the system's Python before anything is installed, so it uses only the standard library.
"""

import argparse
import sys
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

TEMPLATE_PATH = Path(__file__).with_name("door.toml")

_INSTRUCTIONS = """\
A wrong polarity holds the door unlocked, so there is no default. To find it, disconnect the lock and the
GPIO, power the relay module, and touch IN to 3.3 V, then to ground. The relay is on (it clicks):
  at 3.3 V                             --relay active-high
  at ground                            --relay active-low
While the relay is on, the door is:
  unlocked, as with a strike on NO     --energise-to unlock
  locked, as with a magnet on NO       --energise-to lock
The relay goes on GPIO 17; for another pin, use --config. See "Relay polarity" in docs/hardware.md."""


class PolarityError(Exception):
    pass


class Setting(NamedTuple):
    option: str
    key: str  # in [pins]
    toml_by_value: dict[str, str]  # the first is what an absent key means

    def get_value(self, pins: dict[str, Any]) -> str:
        default_value, other_value = self.toml_by_value
        entry = pins.get(self.key)
        is_set = "relay" in entry if isinstance(entry, list) else entry is True
        return other_value if is_set else default_value


SETTINGS = (
    Setting("--relay", "inverted", {"active-high": "[]", "active-low": '["relay"]'}),
    Setting("--energise-to", "fail_safe", {"unlock": "false", "lock": "true"}),
)


def read_pins(path: Path) -> dict[str, Any]:
    try:
        pins = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("pins")
    except (OSError, ValueError) as error:
        raise PolarityError(f"cannot read {path}: {error}") from error
    if not isinstance(pins, dict):
        raise PolarityError(f"{path} has no [pins] table")
    return pins


def format_first_config(options: dict[str, str]) -> str:
    """Return the template with the polarity of `options`. On a terminal, prompt for a missing option."""
    text, values = TEMPLATE_PATH.read_text(encoding="utf-8"), dict(options)
    if missing_settings := [setting for setting in SETTINGS if setting.option not in options]:
        names = " and ".join(setting.option for setting in missing_settings)
        message = f"a first install needs the relay's polarity: {names}.\n{_INSTRUCTIONS}"
        if not sys.stdin.isatty():
            raise PolarityError(message)
        print(f"earis: {message}", file=sys.stderr)
        values |= {setting.option: _prompt_for_value(setting) for setting in missing_settings}
    for setting in SETTINGS:
        toml_value = setting.toml_by_value[values[setting.option]]
        text = text.replace(f"# {setting.key} = ?", f"{setting.key} = {toml_value}")
    return text


def check_polarity(path: Path, installed_pins: dict[str, Any] | None, options: dict[str, str]) -> None:
    """An absent key is accepted only if an option or the installed config agrees with its default."""
    pins = read_pins(path)
    for setting in SETTINGS:
        value, option_value = setting.get_value(pins), options.get(setting.option)
        if option_value not in (None, value):
            raise PolarityError(
                f"{setting.option} {option_value} contradicts {path}, which means {value}: "
                f"change [pins] {setting.key} there, or leave out the option"
            )
        is_unchanged = installed_pins is not None and setting.get_value(installed_pins) == value
        if not (setting.key in pins or option_value or is_unchanged):
            choices = " or ".join(f"{toml} ({name})" for name, toml in setting.toml_by_value.items())
            raise PolarityError(f"{path} must set [pins] {setting.key} to {choices}.\n{_INSTRUCTIONS}")


def format_relay(pins: dict[str, Any]) -> str:
    level, action = (setting.get_value(pins) for setting in SETTINGS)
    return f"GPIO {pins.get('relay')}, {level}, energised to {action}"


def _prompt_for_value(setting: Setting) -> str:
    while True:
        print(
            f"{setting.option} ({' or '.join(setting.toml_by_value)}): ", end="", file=sys.stderr, flush=True
        )
        if not (line := sys.stdin.readline()):
            raise PolarityError(f"no value was entered for {setting.option}")
        if line.strip() in setting.toml_by_value:
            return line.strip()


def _read_installed_pins(path: Path) -> dict[str, Any] | None:
    try:
        return read_pins(path)
    except PolarityError:  # absent, or about to be repaired with --config
        return None


def main() -> None:
    parser = argparse.ArgumentParser(prog="install.sh", usage=argparse.SUPPRESS)
    parser.add_argument("action", choices=["create", "check", "describe"])
    parser.add_argument("config_path", type=Path)
    parser.add_argument("installed_path", type=Path, nargs="?")
    for setting in SETTINGS:
        parser.add_argument(setting.option, dest=setting.key, choices=setting.toml_by_value)
    arguments = parser.parse_args()
    options = {setting.option: value for setting in SETTINGS if (value := getattr(arguments, setting.key))}
    match arguments.action:
        case "create":
            arguments.config_path.write_text(format_first_config(options), encoding="utf-8")
        case "check":
            check_polarity(arguments.config_path, _read_installed_pins(arguments.installed_path), options)
        case "describe":
            print(format_relay(read_pins(arguments.config_path)))


if __name__ == "__main__":
    try:
        main()
    except PolarityError as error:
        sys.exit(f"earis: {error}")
