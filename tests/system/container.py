"""Debian Trixie under a real systemd, with no network, set up like a fresh Raspberry Pi OS."""

import platform
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support import wait_until
from tests.system.support import CHECKOUT, TIMEOUT_SECONDS, get_debian_root, get_locked_wheels, run_command

FRESH_CONFIG_TXT = "camera_auto_detect=1\n\n[cm5]\ndtoverlay=dwc2,dr_mode=host\n"
# Puts the real packages that `--site-server` installs into the container's own apt archive.
_DOWNLOAD_HOOK = (
    '--customize-hook=mkdir --parents "$1/srv/apt/partial" && APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" '
    'apt-get --yes --download-only --option Dir::Cache::archives="$1/srv/apt" '
    "install nats-server iproute2 python3-cryptography"
)
_ENVIRONMENT = ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8"]


class Container:
    def __init__(self, root, init):
        self._root, self._init = root, init
        self.enter = ["nsenter", f"--target={init}"]
        self._shell = [*self.enter, "--all", "env", "-i", *_ENVIRONMENT, "bash", "-ec"]

    def get_path(self, inside):
        return self._root / inside.lstrip("/")

    def get_network_path(self):
        return Path(f"/proc/{self._init}/ns/net")

    def run_shell(self, script, check=True):
        return run_command(*self._shell, script, check=check)

    @contextmanager
    def start_shell(self, script):
        """Yield a process that runs `script`. Its `stdout` includes the standard error."""
        command = [*self._shell, script]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            yield process

    def read_output(self, script):
        return self.run_shell(script).stdout.strip()


@contextmanager
def boot_fake_pi(directory):
    root = directory / "root"
    packages = "--include=systemd,dbus,passwd,python3-venv"
    run_command("cp", "--archive", get_debian_root("--variant=apt", packages, _DOWNLOAD_HOOK), root)
    _add_pi_files(root, directory)
    _copy_checkout(root / "root/earis")
    command = [
        *("setpriv", "--pdeathsig=TERM", "systemd-nspawn", "--quiet", "--boot", f"--directory={root}"),
        *("--register=no", "--keep-unit", "--private-network", "--link-journal=no", "--console=pipe"),
        f"--bind-ro={get_locked_wheels(platform.machine())}:/srv/wheels",
    ]
    with (
        (directory / "console.log").open("w") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as nspawn,
    ):
        try:
            container = Container(root, wait_until(lambda: _find_init_pid(nspawn, directory / "console.log")))
            state = "systemctl is-system-running || true"
            wait_until(lambda: container.read_output(state) in ("running", "degraded"))
            container.run_shell("groupadd --system gpio; touch /dev/gpiochip0")
            yield container
        finally:
            nspawn.terminate()
            try:
                nspawn.wait(TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                nspawn.terminate()  # a second SIGTERM kills the container
    shutil.rmtree(root)


def _find_init_pid(nspawn, log):
    assert nspawn.poll() is None, log.read_text()
    return run_command("pgrep", "--parent", nspawn.pid, "--exact", "systemd", check=False).stdout.strip()


def _add_pi_files(root, build_directory):
    _write_text(root / "boot/firmware/config.txt", FRESH_CONFIG_TXT)
    _write_text(root / "etc/pip.conf", "[global]\nno-index = true\nfind-links = /srv/wheels\n")
    shutil.rmtree(root / "etc/apt/sources.list.d")
    _write_text(root / "etc/apt/sources.list", "deb [trusted=yes] file:/srv/apt ./\n")
    lgpio = Path(__file__).with_name("fakes") / "lgpio.py"
    _build_fake_package("python3-lgpio", [lgpio], root / "srv/apt", build_directory)
    _build_fake_package("python3-picamera2", [], root / "srv/apt", build_directory)
    index = [_format_index_entry(package) for package in (root / "srv/apt").glob("*.deb")]
    _write_text(root / "srv/apt/Packages", "\n".join(index))


def _build_fake_package(name, modules, archive, build_directory):
    control = f"Package: {name}\nVersion: 0\nArchitecture: all\nMaintainer: Earis\nDescription: fake\n"
    _write_text(build_directory / name / "DEBIAN/control", control)
    (build_directory / name / "DEBIAN").chmod(0o755)
    for module in modules:
        _write_text(
            build_directory / name / "usr/lib/python3/dist-packages" / module.name, module.read_text()
        )
    run_command("dpkg-deb", "--build", build_directory / name, archive / f"{name}.deb")


def _format_index_entry(package):
    control = run_command("dpkg-deb", "--field", package).stdout
    digest = run_command("sha256sum", package).stdout.split()[0]
    return f"{control}Filename: ./{package.name}\nSize: {package.stat().st_size}\nSHA256: {digest}\n"


def _copy_checkout(target):
    shutil.copytree(CHECKOUT, target, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "build"))


def _write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
