"""An operator: someone who signs in to the console."""

from typing import Literal, get_args

from msgspec import Struct

from device.domain.errors import EarisError
from device.domain.person import validate_field, validate_new_name
from device.domain.text import normalise_text

Role = Literal["viewer", "manager", "owner"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that the earlier ones may

MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 12, 256


class Account(Struct, frozen=True):
    """The field names are stored in `operators.json`."""

    name: str
    role: Role
    password_hash: str


def validate_account(name: str, password: str) -> None:
    validate_field("name", name := normalise_text(name))
    validate_new_name(name)
    if not MIN_PASSWORD_LENGTH <= (length := len(normalise_text(password))) <= MAX_PASSWORD_LENGTH:
        limits = f"{MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH}"
        raise EarisError(f"a password has {limits} characters, not {length}; use several words")


def includes_role(role: Role, min_role: Role) -> bool:
    return ROLES.index(role) >= ROLES.index(min_role)
