"""Guest codes: generated, returned once, and stored only as a digest."""

import hashlib
import secrets
import time
from datetime import UTC, datetime

from device.domain.errors import EnrolmentError
from device.domain.person import Person
from device.domain.person_state import GuestCode, resolve_guest_code
from device.operations.people import add_person, write_changes
from device.storage.roster import Roster

CODE_DIGIT_COUNT = 8
MAX_CODE_DAYS = 366

# Part of the format. The salt is fixed so that one hash finds a code's holder, at any door.
_SCRYPT_PARAMETERS = {"n": 2**12, "r": 8, "p": 1, "dklen": 7}
_SALT = b"earis guest code"


def issue_guest_code(roster: Roster, name: str, expiry_unix_time: float) -> tuple[Person, str]:
    """Give a person, who is added if new, a code in place of any other. Return them, and its digits."""
    if not 0 < expiry_unix_time - time.time() <= MAX_CODE_DAYS * 86_400:
        raise EnrolmentError(f"a guest code must expire in the future, and within {MAX_CODE_DAYS} days")
    with roster.database.begin_transaction():
        person = roster.find_by_name(name) or add_person(roster, name)
        while True:
            digits = f"{secrets.randbelow(10**CODE_DIGIT_COUNT):0{CODE_DIGIT_COUNT}}"
            if not roster.find_by_code_digest(digest := _compute_digest(digits)):
                break
        code = GuestCode(digest, datetime.fromtimestamp(expiry_unix_time, UTC))
        return _store_code(roster, person, code), digits


def revoke_guest_code(roster: Roster, name: str) -> Person:
    with roster.database.begin_transaction(is_revocation=True):
        return _store_code(roster, roster.get_person(name), None)


def find_code_holder(roster: Roster, digits: str) -> Person | None:
    """The index has no checksum, so the person's state must confirm it."""
    digest = _compute_digest(digits)
    with roster.database.begin_transaction(write=False):
        person = roster.find_by_code_digest(digest)
        code = resolve_guest_code(roster.states.read_state(person.id)) if person else None
    return person if code and code.digest == digest else None


def _store_code(roster: Roster, person: Person, code: GuestCode | None) -> Person:
    detail = f"expires {code.expires.isoformat(' ', 'seconds')}" if code else "revoked"
    roster.log.record_change("changed", person, f"guest code: {detail}")
    return write_changes(roster, person, {"guest_code": code})


def _compute_digest(digits: str) -> int:
    return int.from_bytes(hashlib.scrypt(digits.encode(), salt=_SALT, **_SCRYPT_PARAMETERS))
