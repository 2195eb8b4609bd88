"""A door's part in its site, as far as it needs no server."""

from contextlib import suppress
from pathlib import Path

from device.domain.errors import RosterError, SiteError
from device.domain.register import Version, generate_write_id, write_register
from device.domain.time import get_utc_time
from device.storage.roster import Roster


def require_site(roster: Roster) -> None:
    if not roster.site.is_member():
        raise SiteError("this door is in no site: use `device site create` or `device site join`")


def write_site_lockdown(roster: Roster, is_active: bool) -> None:
    with roster.database.begin_transaction(is_revocation=True):
        if is_active or not roster.site.is_in_lockdown():  # a lockdown outlasts a membership that is lost
            require_site(roster)
        version = Version(is_active, get_utc_time())
        roster.site.write_lockdown(write_register(roster.site.read_lockdown(), generate_write_id(), version))
        roster.log.record_change("site", detail="lockdown" if is_active else "end of lockdown")


def leave_site(roster: Roster) -> int:
    """Keep the roster as it is, and return the number of changes that were never sent."""
    with roster.database.begin_transaction():
        require_site(roster)
        if roster.site.is_in_lockdown():
            raise SiteError("leaving would end the lockdown here: run `device access normal --site` first")
        queued_count = roster.site.count_queued_records()
        roster.site.leave_site()
        roster.log.record_change("site", detail="left")
    return queued_count


def read_outbox_serial(state_directory: Path) -> int:
    """The result grows with each change. It is 0 at a door without a site, or with an unreadable roster."""
    with suppress(RosterError), Roster(state_directory, create=False, timeout_seconds=1) as roster:
        return roster.site.read_last_serial()
    return 0
