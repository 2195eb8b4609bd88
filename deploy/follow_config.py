"""Regenerate the boot-time pin levels and the units' sandboxes from the door's config. Runs as root."""

import ipaddress
import json
import subprocess
import sys
from pathlib import Path

import msgspec

from device.config_file import read_config_file
from device.console.config import CONSOLE_USER, ConsoleConfig
from device.domain.errors import EarisError
from device.domain.pin_roles import OUTPUT_ROLES
from device.files import open_atomic
from device.hardware.config import PinsConfig, PinsOnlyConfig
from device.integrations.config import MqttConfig, OsdpConfig
from device.service.config import Config, read_config
from device.service.default_paths import DEFAULT_CONFIG_PATH

BOOT_SETTINGS_PATH = Path("/boot/firmware/earis.txt")
DROP_IN_PATH = Path("/etc/systemd/system/earis.service.d/integrations.conf")
CONSOLE_DROP_IN_PATH = Path("/etc/systemd/system/earis-console.service.d/config.conf")

_NOTICE = f"# Written from {DEFAULT_CONFIG_PATH}: change that file, not this one."
_USB_PORTS = ("/dev/ttyUSB", "/dev/ttyACM", "/dev/serial/")


def format_boot_settings(pins: PinsConfig) -> list[str]:
    """Return the config.txt lines that keep every output idle until the service claims the pins."""
    if pins.simulated:
        return []
    # strict_gpiod releases a dead process's pins. That de-energises the relay, unlocking a fail-safe lock.
    lines = [] if pins.fail_safe else ["dtparam=strict_gpiod"]
    for role, number in pins.get_pin_numbers().items():
        if role in OUTPUT_ROLES:
            lines.append(f"gpio={number}=op,{'dh,pu' if pins.get_level(role, False) else 'dl,pd'}")
    return lines


def format_sandbox_drop_in(config: Config) -> list[str]:
    """Return the lines of a drop-in that gives earis.service what its integrations need."""
    return [
        *_format_network_rules(config),
        *(_format_serial_port_rules(config.osdp) if config.osdp else []),
        # The group lets it give its socket to the console. /tmp is in memory, too small for a backup.
        *(
            ["[Service]", f"SupplementaryGroups={CONSOLE_USER}", "Environment=TMPDIR=/var/tmp"]
            if config.console
            else []
        ),
    ]


def format_console_drop_in(console: ConsoleConfig) -> list[str]:
    """Return the lines that pass the table and its files to the console, which cannot read /etc/earis."""
    values = {key: value for key, value in msgspec.structs.asdict(console).items() if value is not None}
    files = {key: values[key] for key in ("certificate", "key") if key in values}
    values |= {key: key for key in files}  # relative to the config, which is a credential too
    table = [
        "[console]",
        *(f"{key} = {json.dumps(value, default=str, ensure_ascii=False)}" for key, value in values.items()),
    ]
    return [
        "[Service]",
        "SetCredential=door.toml:" + "\\n".join(table),
        *(f"LoadCredential={key}:{path}" for key, path in files.items()),
        *(f"IPAddressAllow={network}" for network in console.networks),
    ]


def _format_network_rules(config: Config) -> list[str]:
    allowed_addresses = [
        *([_get_broker_address(config.mqtt)] if config.mqtt else []),
        *(address for address, _ in (config.site.addresses if config.site else [])),
    ]
    if not allowed_addresses:
        return []
    rules = [f"IPAddressAllow={address}" for address in dict.fromkeys(allowed_addresses)]
    return ["[Service]", "RestrictAddressFamilies=AF_INET AF_INET6", *rules]


def _get_broker_address(mqtt: MqttConfig) -> str:
    try:
        return str(ipaddress.ip_address(mqtt.host))
    except ValueError:  # a host name needs DNS, and may resolve to any address
        return "localhost" if mqtt.host == "localhost" else "any"


def _format_serial_port_rules(osdp: OsdpConfig) -> list[str]:
    group = ["[Service]", "SupplementaryGroups=dialout"]
    if not osdp.port.startswith(_USB_PORTS):
        return [*group, f"DeviceAllow={osdp.port} rw"]
    # DeviceAllow needs a named device to exist at start-up, but a USB adapter may be plugged in later.
    drivers = "modprobe@usbserial.service modprobe@cdc_acm.service"
    classes = ["DeviceAllow=char-ttyUSB rw", "DeviceAllow=char-ttyACM rw"]
    return ["[Unit]", f"Wants={drivers}", f"After={drivers}", *group, *classes]


def _update_file(path: Path, lines: list[str]) -> bool:
    """Return whether the content changed."""
    content = "\n".join([_NOTICE, *lines, ""]).encode()
    if path.exists() and path.read_bytes() == content:
        return False
    try:
        with open_atomic(path) as file:
            file.write(content)
    except OSError as error:
        raise EarisError(f"cannot write {path}: {error.strerror}") from error
    return True


def _update_drop_in(path: Path, lines: list[str] | None) -> bool:
    """None deletes it. Return whether the content changed."""
    if lines is None:
        is_changed = path.exists()
        path.unlink(missing_ok=True)
    elif is_changed := _update_file(path, lines):
        path.chmod(0o644)
    return is_changed


def main() -> None:
    # The pins are read first and separately, so that an error in another table cannot leave them stale.
    if _update_file(
        BOOT_SETTINGS_PATH, format_boot_settings(read_config_file(DEFAULT_CONFIG_PATH, PinsOnlyConfig).pins)
    ):
        print(f"wrote {BOOT_SETTINGS_PATH}, which takes effect at the next boot")
    config = read_config(DEFAULT_CONFIG_PATH)
    is_door_changed = _update_drop_in(DROP_IN_PATH, format_sandbox_drop_in(config))
    console_lines = format_console_drop_in(config.console) if config.console else None
    if _update_drop_in(CONSOLE_DROP_IN_PATH, console_lines) or is_door_changed:
        subprocess.run(["systemctl", "daemon-reload"], check=True)


if __name__ == "__main__":
    try:
        main()
    except EarisError as error:
        sys.exit(str(error))
