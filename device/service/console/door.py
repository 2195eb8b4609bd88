"""The requests of the Door page, and the System page's summary."""

from contextlib import suppress
from importlib.metadata import version

from device.console import requests
from device.console.requests import RefusalError
from device.console.views import DoorView, ModelSummary, Outcome, SystemView
from device.domain.errors import EarisError, RosterError
from device.domain.modality import Modality
from device.operations.roster_warnings import list_roster_warnings
from device.service.access_mode import set_access_mode, set_site_lockdown
from device.service.console.context import Door
from device.service.console.site import read_site_view
from device.service.control_socket import UnlockDoorRequest, send_request
from device.service.lockout_reset import clear_lockout
from device.service.site_status import list_site_warnings
from device.storage.roster import Roster

RECENT_ENTRY_COUNT = 12

_VERSION = version("earis")
_SITE_LOCKDOWN_MESSAGE = "the site is in lockdown, so this door stays locked; end that lockdown first"


def handle_door_request(door: Door, actor: str, request: requests.DoorRequest) -> object:
    match request:
        case requests.GetDoor():
            return _read_door(door, actor)
        case requests.Unlock() | requests.SetMode("open") if not _allows_unlock(door):
            raise RefusalError("forbidden", "unlocking needs remote_unlock = true in the config's [console]")
        case requests.Unlock() | requests.SetMode("open" | "normal") if _is_site_in_lockdown(door):
            raise EarisError(_SITE_LOCKDOWN_MESSAGE)
        case requests.Unlock():
            send_request(door.state_directory, UnlockDoorRequest(actor))
        case requests.SetMode(mode, shown_mode, duration_seconds):
            if mode != "lockdown" and shown_mode != door.control_loop.get_state().access_mode:
                raise EarisError("nothing was done, as the door's mode has just changed; look at it again")
            status = set_access_mode(door.state_directory, mode, duration_seconds, actor)
            if mode != "lockdown" and status.is_site_in_lockdown:  # it began after the check above
                raise EarisError(_SITE_LOCKDOWN_MESSAGE)
            fault = status.storage_fault
            return Outcome(mode, [f"a restart may bring back the last mode: {fault}"] if fault else [])
        case requests.SetSiteLockdown(is_active):
            return _set_site_lockdown(door, actor, is_active)
        case requests.ClearLockout():
            clear_lockout(door.state_directory, actor)
        case requests.GetSystem():
            return _read_system(door, actor)
    return None


def _allows_unlock(door: Door) -> bool:
    return bool(door.config.console and door.config.console.remote_unlock)


def _is_site_in_lockdown(door: Door) -> bool:
    return door.control_loop.get_state().is_site_in_lockdown


def _set_site_lockdown(door: Door, actor: str, is_active: bool) -> Outcome:
    if not (is_active or _is_site_in_lockdown(door)):
        raise EarisError("nothing was done, as the site's lockdown has already ended")
    mode = set_site_lockdown(door.state_directory, is_active, actor).mode
    if is_active:
        return Outcome("The site is in lockdown.")
    warnings = ["This door stays in its own lockdown."] * (mode == "lockdown")
    return Outcome("The site's lockdown has ended.", warnings)


def _read_door(door: Door, actor: str) -> DoorView:
    warnings, entries, needs_setup, door_name = door.config.list_warnings(), [], False, None
    with suppress(RosterError), door.open_roster(actor) as roster:  # the service reports that fault itself
        warnings += list_roster_warnings(roster)
        entries = roster.log.search_entries(limit=RECENT_ENTRY_COUNT, is_by_time=False)[::-1]
        door_name = roster.values.read_door_name() if roster.site.is_member() else None
        needs_setup = roster.is_empty() if door_name else roster.is_unused()
    if site := read_site_view(door, door_name) if door_name else None:
        warnings = list_site_warnings(door.state_directory) + warnings
    return DoorView(door.control_loop.get_state(), warnings, entries, _allows_unlock(door), needs_setup, site)


def _read_system(door: Door, actor: str) -> SystemView:
    recognition = door.config.recognition
    try:
        with door.open_roster(actor) as roster:
            models = [_summarise_models(roster, each) for each in recognition.modalities]
    except RosterError as error:
        return SystemView(_VERSION, recognition.policy, [], str(error))
    return SystemView(_VERSION, recognition.policy, models, None)


def _summarise_models(roster: Roster, modality: Modality) -> ModelSummary:
    active, *previous = (
        "the starter model" if each.is_starter else f"model {each.digest[:12]}"
        for each in roster.models.list_models(modality)
    )
    return ModelSummary(modality, active, next(iter(previous), None))
