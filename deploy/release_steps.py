"""The installer's steps that need the code of the new release. Runs as root, on that release's Python."""

import sys
from pathlib import Path

from device.domain.errors import EarisError
from device.service.config import read_config
from device.storage.roster import Roster
from device.storage.schema import FORMAT_VERSION


def main() -> None:
    match sys.argv[1:]:
        case ["check-config", config_path]:
            read_config(Path(config_path))
        case ["print-format"]:
            print(FORMAT_VERSION)
        case ["migrate", state_directory]:
            with Roster(Path(state_directory), create=False) as roster, roster.database.begin_transaction():
                pass  # any write transaction migrates the file
        case arguments:
            sys.exit(f"unknown arguments: {arguments}")


if __name__ == "__main__":
    try:
        main()
    except EarisError as error:
        sys.exit(f"earis: {error}")
