"""The adapter that keeps a session with the site's server running, and reports to the door."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

from device.domain.duration import format_duration
from device.domain.errors import RosterError, SiteError
from device.domain.events import ComponentStatus, Notice, SiteLockdownChanged
from device.domain.site import SITE_COMPONENT
from device.integrations.adapter import AdapterLink
from device.site.identity import read_identity
from device.site.jetstream import CONNECTION_ERRORS
from device.site.monitor import SiteMonitor
from device.site.server.config import SiteConfig
from device.site.server.connection import open_client
from device.site.server.errors import LoginRefusedError
from device.site.session import Session, SessionSettings
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster

POLL_SECONDS = 0.1  # for another process's change to the roster
RECONNECT_SECONDS = 0.5  # on average
NOTICE_INTERVAL_SECONDS = 1.0
STORE_INTERVAL_SECONDS = 600.0


class SiteAdapter:
    name = SITE_COMPONENT

    def __init__(
        self,
        config: SiteConfig,
        state_directory: Path,
        monitor: SiteMonitor,
        log_retention_days: int | None = None,
    ) -> None:
        self._config, self._state_directory, self._monitor = config, state_directory, monitor
        self._settings = SessionSettings(len(config.servers), log_retention_days)
        self._roster: Roster | None = None  # kept across restarts, so that a deleted one is not created again
        self._session: Session | None = None
        self._fault: str | None = None  # that kept the last session from starting
        self._posted_lockdown: bool | None = None

    def run_until_stopped(self, link: AdapterLink) -> None:
        self._roster = self._roster or Roster(self._state_directory, timeout_seconds=SERVICE_TIMEOUT_SECONDS)
        with self._roster as roster:
            try:
                asyncio.run(self._supervise_sessions(roster, link))
            finally:
                self._record_disconnection("replication has stopped")
            self._store_contacts(roster)

    async def _supervise_sessions(self, roster: Roster, link: AdapterLink) -> None:
        def post_lockdown() -> None:
            if (is_active := roster.site.is_in_lockdown()) != self._posted_lockdown:
                link.post_event(SiteLockdownChanged(is_active))
                self._posted_lockdown = is_active

        sessions = asyncio.create_task(self._run_sessions(roster, post_lockdown))
        data_version, notice_due_at, store_due_at = (0, 0), 0.0, monotonic() + STORE_INTERVAL_SECONDS
        while not (link.stop_event.is_set() or sessions.done()):
            link.drain_events()
            if data_version != (data_version := roster.database.read_data_version()):
                post_lockdown()
                if self._session:
                    self._session.wake_event.set()
            if monotonic() >= notice_due_at:
                self._post_status(link)
                notice_due_at = monotonic() + NOTICE_INTERVAL_SECONDS
            if monotonic() >= store_due_at:
                self._store_contacts(roster)
                store_due_at = monotonic() + STORE_INTERVAL_SECONDS
            await asyncio.wait([sessions], timeout=POLL_SECONDS)
        if sessions.done():
            sessions.result()

    async def _run_sessions(self, roster: Roster, on_change: Callable[[], None]) -> None:
        while True:
            try:
                await self._run_session(roster, on_change)
            except (SiteError, RosterError, LoginRefusedError) as error:
                self._record_disconnection(str(error), is_fault=True)
            except CONNECTION_ERRORS as error:  # being offline is normal
                self._record_disconnection(str(error).removeprefix("nats: ") or "timeout")
            else:
                continue
            await asyncio.sleep(RECONNECT_SECONDS * random.uniform(0.5, 1.5))

    async def _run_session(self, roster: Roster, on_change: Callable[[], None]) -> None:
        identity = read_identity(roster)
        identity.open_membership()
        self._monitor.load_state(roster)
        async with open_client(self._config.servers, identity.login) as client:
            self._session = Session(roster, client, self._settings, self._monitor, on_change)
            self._fault, task = None, asyncio.create_task(self._session.replicate_roster())
            try:
                while not (task.done() or client.is_closed):  # a request would wait for its own timeout
                    await asyncio.wait([task], timeout=2 * POLL_SECONDS)
                if not task.done() or task.cancelled():
                    raise ConnectionError("the connection to the server was lost")
                task.result()
            finally:
                self._session = None
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)

    def _record_disconnection(self, cause: str, *, is_fault: bool = False) -> None:
        previous = self._monitor.disconnection
        self._monitor.disconnection = (previous[0] if previous else monotonic(), cause)
        self._fault = cause if is_fault else None

    def _post_status(self, link: AdapterLink) -> None:
        fault = self._session.get_fault() if self._session else self._fault
        disconnection, max_seconds = self._monitor.disconnection, self._config.cut_off_seconds
        if not fault and disconnection and monotonic() - disconnection[0] > max_seconds:
            fault = (
                f"cut off from the server for over {format_duration(max_seconds)}; see `device site status`"
            )
        link.post_event(ComponentStatus(self.name, fault))
        for rejection, count in self._monitor.drain_rejections().items():
            link.post_event(Notice(f"site: ignored records that were {rejection}: {count}"))

    def _store_contacts(self, roster: Roster) -> None:
        with suppress(RosterError):  # the times only date a warning
            self._monitor.store_state(roster)
