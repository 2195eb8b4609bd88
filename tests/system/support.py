"""Running real programs, and caching what they download."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
LOCKED_REQUIREMENTS = CHECKOUT / "deploy" / "requirements.txt"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "earis-system-tests"
DEVICE = [sys.executable, "-c", "from device.cli import main; main()"]
TIMEOUT_SECONDS = 90


def run_command(*command, check=True, **options):
    command = [str(argument) for argument in command]
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert not (check and result.returncode), f"{command} failed:\n{result.stdout}\n{result.stderr}"
    return result


def get_debian_root(*options):
    """A Trixie file system, made with these options of mmdebstrap. Treat it as read-only."""
    return _get_cached_directory("debian", options, lambda target: ["mmdebstrap", *options, "trixie", target])


def get_locked_wheels(machine):
    """The wheels that the installer would fetch on Trixie."""
    tags = [*(f"manylinux_2_{glibc}" for glibc in range(41, 16, -1)), "manylinux2014"]
    download = [
        *(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"),
        *("--python-version=3.13", *(f"--platform={tag}_{machine}" for tag in tags)),
        *("--requirement", LOCKED_REQUIREMENTS),
    ]
    cache_key = [machine, LOCKED_REQUIREMENTS.read_text()]
    return _get_cached_directory("wheels", cache_key, lambda target: [*download, "--dest", target])


def _get_cached_directory(name, cache_key, build_command):
    """Return a directory that persists between runs, and is created atomically."""
    directory = CACHE / f"{name}-{hashlib.sha256(repr(cache_key).encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    for remaining_retries in (2, 1, 0):  # a download may be interrupted
        if directory.exists():
            break
        temporary_directory = Path(tempfile.mkdtemp(dir=CACHE, prefix="partial-"))
        if (
            run_command(*build_command(temporary_directory / name), check=not remaining_retries).returncode
            == 0
        ):
            (temporary_directory / name).rename(directory)
        shutil.rmtree(temporary_directory, ignore_errors=True)
    return directory
