"""An installed door in the container."""

import re

from tests.support import wait_until

INSTALLER = "/root/earis/deploy/install.sh"
INSTALL = f"{INSTALLER} --trial-seconds 1"
PINS = "/var/lib/earis/pins"
RELAY = 17
CONFIG = """
[pins]
relay = 17
exit_button = 5
{pins}
[camera]
kind = "folder"
folder = "/srv/camera"
[recognition]
light_challenge = false
[lock]
unlock_seconds = 60
"""


def apply_config(pi, pins="", tables=""):
    pi.run_shell(f"systemctl stop earis; rm -rf {PINS} /srv/camera/*")
    pi.get_path("/etc/earis/door.toml").write_text(CONFIG.format(pins=pins) + tables)
    pi.run_shell("systemctl start earis")


def read_relay_levels(pi):
    changes = [line.split() for line in pi.get_path(f"{PINS}/history").read_text().splitlines()]
    return [int(level) for _, pin, level in changes if int(pin) == RELAY]


def get_unit_property(pi, name, unit="earis"):
    return pi.read_output(f"systemctl show {unit} --value --property {name}")


def grants_alice(pi):
    pi.run_shell("install --mode=644 /root/member/* /srv/camera/")
    return wait_until(lambda: read_relay_levels(pi) == [0, 1])


def enrol_alice(pi):
    pi.run_shell("device remove Alice || true; device enrol Alice /root/enrolment/*")


def measure_exposure(pi, unit="earis"):
    pi.run_shell(f"systemd-analyze verify --recursive-errors=no {unit}.service earis-config.{{service,path}}")
    return float(re.search(r"level for \S+: ([\d.]+)", pi.read_output(f"systemd-analyze security {unit}"))[1])
