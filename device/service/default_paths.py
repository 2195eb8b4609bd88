"""Where an installed door keeps its state and its config."""

from pathlib import Path

DEFAULT_STATE_DIRECTORY = Path("/var/lib/earis")
DEFAULT_CONFIG_PATH = Path("/etc/earis/door.toml")
