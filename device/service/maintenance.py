"""The adapter that watches the roster's key, and enforces retention."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from device.domain.events import ComponentStatus, SiteLockdownChanged
from device.domain.site import SITE_COMPONENT
from device.domain.time import get_utc_time
from device.integrations.adapter import AdapterLink
from device.operations import retention
from device.service.config import Config
from device.storage.door_values import TIME_ZONE_KEY
from device.storage.key import read_bound_key
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster

if TYPE_CHECKING:
    from device.site.monitor import SiteMonitor

CHECK_INTERVAL_SECONDS = 2.0
RETENTION_INTERVAL_SECONDS = 600

_NO_SITE_TABLE = (
    "this door is in a site, but the service started without [site] in its config, so no change reaches it: "
    "restart the service"
)


class RosterMaintenance:
    name = "roster"

    def __init__(self, state_directory: Path, config: Config, site: "SiteMonitor | None" = None) -> None:
        self._state_directory, self._config, self._site = state_directory, config, site
        self._hours_override = config.access.parse_hours()
        self._roster: Roster | None = None  # kept across restarts, so that a deleted one is not created again
        self._counted_until = self._retention_due_at = monotonic()

    def run_until_stopped(self, link: AdapterLink) -> None:
        self._roster = self._roster or Roster(
            self._state_directory, timeout_seconds=SERVICE_TIMEOUT_SECONDS, actor="retention"
        )
        with self._roster as roster:
            while True:
                self._run_checks(roster, link)
                link.post_event(ComponentStatus(self.name))
                link.drain_events()
                if link.stop_event.wait(CHECK_INTERVAL_SECONDS):
                    return

    def _run_checks(self, roster: Roster, link: AdapterLink) -> None:
        read_bound_key(roster.database)  # the reader keeps the key in memory, and would not miss it
        time_zone = self._config.access.time_zone
        if roster.values.read_value(TIME_ZONE_KEY) != time_zone:  # for commands, which do not read the config
            roster.values.write_value(TIME_ZONE_KEY, time_zone)
        if roster.hours.read_override() != self._hours_override:
            roster.hours.write_override(self._hours_override)
        if link.get_state().is_clock_trusted and monotonic() >= self._retention_due_at:
            self._enforce_retention(roster)
            self._retention_due_at = monotonic() + RETENTION_INTERVAL_SECONDS
        if not self._site:  # otherwise its adapter posts both
            link.post_event(SiteLockdownChanged(roster.site.is_in_lockdown()))
            fault = _NO_SITE_TABLE if roster.site.is_member() else None
            link.post_event(ComponentStatus(SITE_COMPONENT, fault))

    def _enforce_retention(self, roster: Roster) -> None:
        log_days, now = self._config.log.retention_days, monotonic()
        if log_days or roster.list_people_with_retention():
            retention.add_running_time(roster, now - self._counted_until)
        self._counted_until = now
        if not roster.site.is_member() or (self._site and self._site.is_site_settled()):
            retention.expire_people(roster, get_utc_time())
        if log_days:
            retention.expire_log_entries(roster, get_utc_time(), log_days)
