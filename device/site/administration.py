"""Creating a site, and adding and evicting its doors. Each needs the site's passphrase and its server."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from device.domain.errors import ArchiveError, SiteError
from device.domain.hours import HoursState, merge_hours
from device.domain.person_state import anonymise_state, has_revocations
from device.domain.register import Register
from device.domain.text import fold_name, normalise_text
from device.operations.hours import list_changes_to_site
from device.operations.merge import MergeResult, merge_archive
from device.site.command_requests import MemberChanges, fetch_hours, run_requests, write_members
from device.site.identity import (
    SiteIdentity,
    SiteSecrets,
    encrypt_secrets,
    get_door_ids,
    read_identity,
    store_membership,
)
from device.site.membership import (
    Authority,
    Member,
    Membership,
    derive_public_key,
    generate_key,
    sign_membership,
)
from device.site.server.connection import revoke_logins
from device.site.server.login import ServerAccess, create_login
from device.storage.archive import ArchiveReader, validate_passphrase, write_archive
from device.storage.archive_records import HoursRecord, InvitationRecord, PersonRecord, Record
from device.storage.roster import Roster

MAX_DOOR_NAME_LENGTH = 40


class Invitation(Struct, frozen=True):
    secrets: SiteSecrets
    membership_record: bytes
    lockdown: Register[bool]


def create_site(roster: Roster, door_name: str, access: ServerAccess, passphrase: str) -> None:
    validate_passphrase(passphrase)
    authority = Authority(generate_key(), generate_key())
    record = sign_membership(Membership(generate_key(), {}), authority)
    invitation = Invitation(SiteSecrets(authority, access), record, Register())
    _store_identity(roster, *_add_door(roster, door_name, invitation, passphrase), invitation.lockdown)


def write_invitation(
    roster: Roster, servers: Sequence[str], path: Path, passphrase: str, *, force: bool = False
) -> None:
    """It holds the revocations so far, so that the server cannot give the new door an earlier grant."""
    secrets = _change_members(roster, servers, passphrase, lambda _: {})
    secrets = replace(secrets, server_access=replace(secrets.server_access, servers=tuple(servers)))
    invitation = Invitation(secrets, read_identity(roster).membership_record, roster.site.read_lockdown())

    def iter_records() -> Iterator[Record]:
        yield InvitationRecord(msgspec.msgpack.encode(invitation))
        yield HoursRecord(roster.hours.read_state() or HoursState())
        states = map(roster.states.read_state, roster.states.list_ids())
        yield from (PersonRecord(anonymise_state(state)) for state in states if has_revocations(state))

    write_archive(path, "invite", passphrase, iter_records(), force=force)
    roster.log.record_change("site", detail=f"wrote an invitation to {path}")


def read_invitation(archive: ArchiveReader) -> tuple[Invitation, HoursState]:
    match [record for record in archive if isinstance(record, InvitationRecord | HoursRecord)]:
        case [InvitationRecord(content), HoursRecord(hours)]:
            return msgspec.msgpack.decode(content, type=Invitation), hours
    raise ArchiveError(f"{archive.path}: holds no invitation")


def join_site(
    roster: Roster,
    door_name: str,
    path: Path,
    passphrase: str,
    access: ServerAccess | None = None,
    *,
    force: bool = False,
) -> tuple[Sequence[str], MergeResult]:
    """Return the servers, and what the invitation changed here.

    `access` replaces the invitation's, for a door with a login of its own.
    `force` lets this door's hours change the site's.
    """
    archive = ArchiveReader(path, "invite", passphrase)
    invitation, site_hours = read_invitation(archive)
    if access:
        invitation = replace(invitation, secrets=replace(invitation.secrets, server_access=access))
    if not force:
        _check_hours(roster, invitation, site_hours)
    name, identity = _add_door(roster, door_name, invitation, passphrase)
    result = merge_archive(roster, archive)  # before the service can see the identity, and fetch anyone
    _store_identity(roster, name, identity, invitation.lockdown)
    hours = roster.hours.read_hours()
    result.notes += [
        f"the group {group} is denied at {name}; see `device hours --doors`"
        for group in hours.doors
        if not hours.is_group_admitted(group)
    ]
    return invitation.secrets.server_access.servers, result


def evict_doors(roster: Roster, servers: Sequence[str], names: Sequence[str], passphrase: str) -> bool:
    """Rotate the site key. Return whether the doors' logins are revoked too. It can be repeated."""
    own_id = derive_public_key(read_identity(roster).private_key)

    def mark_evicted(membership: Membership) -> dict[bytes, Member]:
        door_ids = {key for name in names for key in get_door_ids(membership, name)}
        if own_id in door_ids:
            raise SiteError("a door cannot evict itself: run the command at another door")
        return {key: replace(membership.members[key], is_evicted=True) for key in door_ids}

    secrets = _change_members(roster, servers, passphrase, mark_evicted)
    roster.log.record_change("site", detail=f"evicted {', '.join(names)}")
    members = read_identity(roster).open_membership().members.values()
    login_ids = [each.login_id for each in members if each.is_evicted]
    return run_requests(revoke_logins(servers, secrets.server_access, login_ids)) and all(login_ids)


def _check_hours(roster: Roster, invitation: Invitation, invited_hours: HoursState) -> None:
    """The server's hours count too, as they may have changed since the invitation was written."""
    access, authority = invitation.secrets.server_access, invitation.secrets.authority
    request = fetch_hours(access.servers, create_login(access), authority, invitation.membership_record)
    if changes := list_changes_to_site(roster, merge_hours(invited_hours, run_requests(request))):
        raise SiteError(
            f"this door's hours would change the site's, at every door ({'; '.join(changes)}): "
            "set them here as the site has them, or add --force"
        )


def _add_door(
    roster: Roster, door_name: str, invitation: Invitation, passphrase: str
) -> tuple[str, SiteIdentity]:
    """Add this door to the server's membership. Return its normalised name, and its identity."""
    name, secrets = _validate_door_name(door_name), invitation.secrets
    if roster.site.is_member():
        raise SiteError("this door is in a site already; see `device site status` and `device site leave`")
    private_key, login = generate_key(), create_login(secrets.server_access)

    def add_member(membership: Membership) -> dict[bytes, Member]:
        if fold_name(name) in map(fold_name, membership.door_names.values()):
            raise SiteError(f"the site has a door {name!r}: choose another name, or evict that door first")
        return {derive_public_key(private_key): Member(name, login.id)}

    servers, authority = secrets.server_access.servers, secrets.authority
    record = run_requests(write_members(servers, login, authority, invitation.membership_record, add_member))
    encrypted_secrets = encrypt_secrets(secrets, passphrase)
    return name, SiteIdentity(private_key, login, authority.verifying_key, record, encrypted_secrets)


def _store_identity(roster: Roster, name: str, identity: SiteIdentity, lockdown: Register[bool]) -> None:
    with roster.database.begin_transaction():
        old_name = roster.values.read_door_name()
        roster.site.join_site(msgspec.msgpack.encode(identity), name, lockdown)
        if old_name and old_name != name:  # the site has most of the entries under that name
            roster.site.queue_whole_log([])
            roster.log.assign_door(old_name)
        roster.log.record_change("site", detail=f"joined as {name}")


def _change_members(
    roster: Roster, servers: Sequence[str], passphrase: str, list_changes: MemberChanges
) -> SiteSecrets:
    identity = read_identity(roster)
    identity.open_membership()
    secrets = identity.decrypt_secrets(passphrase)
    update = write_members(
        servers, identity.login, secrets.authority, identity.membership_record, list_changes
    )
    store_membership(roster, run_requests(update))
    return secrets


def _validate_door_name(text: str) -> str:
    name = " ".join(normalise_text(text).split())
    if not re.fullmatch(rf"\w[^,]{{0,{MAX_DOOR_NAME_LENGTH - 1}}}", name) or not name.isprintable():
        raise SiteError(
            f"the door name {text!r} must start with a letter or digit, and have no comma and at most "
            f"{MAX_DOOR_NAME_LENGTH} characters"
        )
    if fold_name(name) in ("all", "none"):
        raise SiteError(f"a door cannot be named {name!r}, which `device hours --doors` reads as a keyword")
    return name
