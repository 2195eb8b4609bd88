"""What the service answers to the console's requests."""

from datetime import date
from typing import Annotated

from msgspec import Meta, Struct

from device.domain.events import DoorState
from device.domain.hours import Hours
from device.domain.log_entry import LogEntry
from device.domain.modality import Modality
from device.domain.operator import Role
from device.domain.person import Person
from device.domain.site import Confirmations, DoorLag

PAGE_SIZE = 50

type PageIndex = Annotated[int, Meta(ge=0, le=100_000)]


class Session(Struct, frozen=True):
    token: str
    name: str
    role: Role
    time_zone: str | None  # the door's; None is the system's


class SessionSummary(Struct, frozen=True):
    number: int
    name: str
    address: str
    idle_seconds: float
    is_current: bool


class OperatorsView(Struct, frozen=True):
    roles: dict[str, Role]  # by name
    sessions: list[SessionSummary]


class SiteView(Struct, frozen=True):
    door_name: str
    connection_fault: str | None
    queued_count: int = 0  # as in `SiteReport`
    pending_count: int = 0
    doors: list[tuple[DoorLag, str]] = []  # the others, each with a description of its lag


class DoorView(Struct, frozen=True):
    state: DoorState
    warnings: list[str]
    entries: list[LogEntry]  # newest first, as in every view
    allows_unlock: bool
    needs_setup: bool  # nobody has ever been added or, at a site, nobody is listed
    site: SiteView | None


class CameraSettings(Struct, frozen=True):
    """The keys of `[camera]` that can be tried."""

    focus_cm: float
    exposure_us: int
    gain: float


class CameraView(Struct, frozen=True):
    modality: Modality
    table: str  # of the config
    configured: CameraSettings | None  # None: this kind of camera has no such settings
    trial: CameraSettings | None


class FrameAnalysis(Struct, frozen=True):
    advice: str
    is_usable: bool = False
    outlines: list[tuple[float, float, float, float, float]] = []  # as `Outline`, in widths of the frame
    focus: float | None = None
    min_focus: float = 0
    size_pixels: int | None = None
    brightness: int = 0  # of 255: of the eye or ear, or else of the frame


class LiveFrame(Struct, frozen=True):
    jpeg: bytes
    analysis: FrameAnalysis


class PeopleView(Struct, frozen=True):
    people: list[Person]
    has_next_page: bool
    total_count: int  # without the conditions
    groups: list[str]  # those with a schedule
    today: date
    excluded_groups: set[str]  # those of `people` that are limited to other doors


class PersonView(Struct, frozen=True):
    person: Person | None  # None: a new one
    entries: list[LogEntry]
    groups: list[str]
    today: date
    excluded_groups: set[str] = set()
    own_record: Person | None = None  # `person`, without the restrictions of their duplicates
    duplicates: dict[str, Person | None] = {}  # their own records, by id; None if this door has none


class ReportView(Struct, frozen=True):
    name: str
    rows: list[tuple[str, str]]
    entry_count: int


class EnrolmentView(Struct, frozen=True):
    person: Person
    state: DoorState
    modalities: list[Modality]  # that the door's policy uses
    has_administrator: bool
    attempts: list[LogEntry]  # at the door since the person was last enrolled
    confirmations: Confirmations | None = None  # once the enrolment is stored


class HoursView(Struct, frozen=True):
    hours: Hours  # as they apply
    overridden_groups: list[str]  # whose schedule is from the config
    are_holidays_overridden: bool
    today: date
    door_names: list[str]  # of the site
    door_limits: dict[str, tuple[str, ...]]  # by the group's spelling in `hours.schedules`


class DayCounts(Struct, frozen=True):
    day: date
    grant_count: int
    denial_count: int
    retake_count: int

    @property
    def total_count(self) -> int:
        return self.grant_count + self.denial_count + self.retake_count


class LogView(Struct, frozen=True):
    entries: list[LogEntry]
    has_next_page: bool
    days: list[DayCounts]
    door_names: list[str]  # of the site, including evicted doors


class ModelSummary(Struct, frozen=True):
    modality: Modality
    active: str
    previous: str | None


class SystemView(Struct, frozen=True):
    version: str
    policy: str
    models: list[ModelSummary]
    fault: str | None  # why the models are unknown


class Outcome(Struct, frozen=True):
    """What a change did."""

    summary: str
    warnings: list[str] = []


class PersonOutcome(Outcome, frozen=True, kw_only=True):
    """The summary is the person's name."""

    person_id: str
    is_suspended: bool


class ImportView(Struct, frozen=True):
    outcome: Outcome
    edits: list[str]  # the first ones
    digest: str  # of all of them
