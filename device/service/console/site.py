"""What the console's pages show of a site: its doors, their lag, and which have confirmed a change."""

from msgspec.structs import replace

from device.console.requests import Reply
from device.console.views import SiteView
from device.domain.errors import EarisError, RosterError, SiteError
from device.operations.site import read_outbox_serial
from device.service.console.context import Door
from device.service.site_status import format_lag, read_site_report, wait_for_confirmations
from device.site.identity import read_identity
from device.storage.roster import Roster


def list_door_names(roster: Roster, *, include_evicted: bool = False) -> list[str]:
    """Return no name at a door without a site, and only its own at an evicted door."""
    if not roster.site.is_member():
        return []
    try:
        members = read_identity(roster).open_membership().members.values()
    except (SiteError, RosterError):  # the service reports that fault itself
        return [roster.values.read_door_name() or ""]
    return sorted({each.name for each in members if include_evicted or not each.is_evicted})


def read_site_view(door: Door, door_name: str) -> SiteView:
    try:
        report = read_site_report(door.state_directory)
    except EarisError as error:
        return SiteView(door_name, str(error))
    doors = [(each, format_lag(each)) for each in report.doors]
    return SiteView(door_name, report.connection_fault, report.queued_count, report.pending_count, doors)


def add_confirmations(door: Door, previous_serial: int, reply: Reply[object]) -> Reply[object]:
    """Add them if a change has been queued since `read_outbox_serial` returned `previous_serial`."""
    if not previous_serial or reply.refusal or read_outbox_serial(door.state_directory) == previous_serial:
        return reply
    return replace(reply, confirmations=wait_for_confirmations(door.state_directory))
