"""The state of a site, as one of its doors knows it."""

from msgspec import Struct

SITE_COMPONENT = "site"


class DoorLag(Struct, frozen=True):
    name: str
    is_confirmed: bool  # it has applied every change that this door knows of
    behind_count: int | None  # of changes; None: unknown
    lag_seconds: float  # since it was last confirmed
    silent_seconds: float | None  # since its last heartbeat; None: there has been none
    is_in_contact: bool
    is_cut_off: bool  # silent or unconfirmed for longer than the config's cut_off_seconds


class SiteReport(Struct, frozen=True):
    """The output of `device site status --json`."""

    door_name: str
    connection_fault: str | None
    queued_count: int  # of this door's changes that the server has not acknowledged
    pending_count: int  # of the other doors' changes that have come, and are not applied yet
    is_in_lockdown: bool
    doors: list[DoorLag]  # the others


class Confirmations(Struct, frozen=True):
    """Which other doors have applied a change."""

    text: str
    is_complete: bool

    @property
    def sentence(self) -> str:
        return f"{self.text[0].upper()}{self.text[1:]}."
