"""The console's accounts. They have their own file, so that an owner can sign in to restore a lost roster."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from device.domain.errors import RosterError
from device.domain.operator import Account
from device.storage.door_files import replace_door_file

OPERATORS_FILE_NAME = "operators.json"


class DamagedAccountsError(RosterError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged; claim the console again with a code from `device console code`")


class _AccountsFile(msgspec.Struct):
    accounts: list[Account]


def read_accounts(state_directory: Path) -> list[Account]:
    path = state_directory / OPERATORS_FILE_NAME
    try:
        return msgspec.json.decode(path.read_bytes(), type=_AccountsFile).accounts
    except FileNotFoundError:
        return []
    except OSError as error:
        raise RosterError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise DamagedAccountsError(path) from error


def write_accounts(state_directory: Path, accounts: Iterable[Account]) -> None:
    replace_door_file(state_directory / OPERATORS_FILE_NAME, msgspec.json.encode(_AccountsFile([*accounts])))
