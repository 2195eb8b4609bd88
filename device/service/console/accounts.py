"""The operators' accounts, and their passwords."""

import threading
from contextlib import suppress
from pathlib import Path

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from device.domain.errors import EarisError
from device.domain.operator import Account, Role, validate_account
from device.domain.text import fold_name, normalise_text
from device.storage.operators import DamagedAccountsError, read_accounts, write_accounts

MAX_ACCOUNT_COUNT = 100

# Argon2id, above OWASP's minimum of 19 MiB and two passes. One lane leaves the other cores to the door.
_HASHER = PasswordHasher(time_cost=3, memory_cost=32 * 1024, parallelism=1)
_hash_lock = threading.Lock()  # bounds the memory


class Accounts:
    """The service is the file's only writer, so it is read once."""

    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory
        self._accounts: dict[str, Account] | None = None  # by folded name; replaced, never changed
        self._lock = threading.RLock()

    def list_accounts(self) -> list[Account]:
        return [account for _, account in sorted(self._load_accounts().items())]

    def find_account(self, name: str) -> Account | None:
        return self._load_accounts().get(fold_name(name))

    def get_account(self, name: str) -> Account:
        if account := self.find_account(name):
            return account
        raise EarisError(f"no operator is named {name!r}")

    def verify_password(self, name: str, password: str) -> Account | None:
        account = self.find_account(name)
        with _hash_lock, suppress(VerificationError, InvalidHashError):
            if not account:
                _HASHER.hash(password)  # so that the delay does not show which names exist
            elif _HASHER.verify(account.password_hash, normalise_text(password)):
                return account
        return None

    def add_account(self, account: Account) -> None:
        with self._lock:
            if self.find_account(account.name):
                raise EarisError(f"an operator is already named {account.name}")
            if len(self._load_accounts()) >= MAX_ACCOUNT_COUNT:
                raise EarisError(f"a door has at most {MAX_ACCOUNT_COUNT} operators")
            self._store_account(account.name, account)

    def replace_account(self, old: Account, new: Account | None) -> None:
        """None removes the account."""
        with self._lock:
            if self.find_account(old.name) != old:
                raise EarisError(f"someone else has just changed the account of {old.name}; try again")
            self._store_account(old.name, new)

    def recover_account(self, account: Account) -> None:
        """Store `account` over any of its name, and over a damaged file."""
        with self._lock:
            try:
                self._load_accounts()
            except DamagedAccountsError:
                self._accounts = {}
            self._store_account(account.name, account)

    def _store_account(self, name: str, account: Account | None) -> None:
        changed = {**self._load_accounts(), fold_name(name): account}
        accounts = {key: each for key, each in changed.items() if each}
        if not any(each.role == "owner" for each in accounts.values()):
            raise EarisError(f"{name} is the only owner; make someone else an owner first")
        write_accounts(self._state_directory, accounts.values())
        self._accounts = accounts

    def _load_accounts(self) -> dict[str, Account]:
        with self._lock:
            if self._accounts is None:
                self._accounts = {fold_name(each.name): each for each in read_accounts(self._state_directory)}
            return self._accounts


def create_account(name: str, role: Role, password: str) -> Account:
    validate_account(name, password)
    with _hash_lock:
        return Account(normalise_text(name), role, _HASHER.hash(normalise_text(password)))
