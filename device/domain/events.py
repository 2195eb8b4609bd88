"""The access controller's inputs, and the state and events that it publishes."""

from typing import Literal, Protocol

from msgspec import Struct, field

from device.domain.denial import DenialReason
from device.domain.hours import Hours
from device.domain.modality import Modality, OnExisting, Side
from device.domain.person import Person
from device.domain.pin_roles import InputRole

AccessMode = Literal["normal", "open", "lockdown"]
Alarm = Literal["forced", "held_open", "tamper"]
DoorMode = Literal["waiting", "authorising", "enrolling"]
EventKind = Literal[
    "started",
    "stopped",
    "granted",
    "presented",  # a match is sent to the access panel, with `card`
    "denied",
    "retake",
    "unlocked",
    "locked",
    "opened",
    "closed",
    "alarm",
    "alarm_cleared",
    "lockout",
    "lockout_ended",
    "enrolment",
    "enrolled",
    "fault",
    "recovered",
    "notice",
    "access_mode",
]
ReaderName = Literal["camera", "card reader"]
GRANT_EVENTS = frozenset({"granted", "presented"})
DEFAULT_HOLD_OPEN_SECONDS, MAX_HOLD_OPEN_SECONDS = 3600, 86_400


class CaptureProgress(Struct, frozen=True):
    """How far one eye or ear is in an enrolment."""

    modality: Modality
    side: Side | None
    percent: int  # of the samples that are needed
    stage: Literal["collecting", "turning", "pad", "accepted"]


class EnrolmentStatus(Struct, frozen=True):
    """The enrolment at the door that is under way, or else the last one."""

    actor: str | None = None  # None: the button started it
    on_existing: OnExisting = "other-side"
    captures: tuple[CaptureProgress, ...] = ()
    rejections: tuple[str, ...] = ()  # the last few reasons, newest first
    is_stored: bool = False
    abort_reason: str | None = None


class AccessModeRequest(Struct, frozen=True):
    mode: AccessMode
    duration_seconds: float | None = None  # None: DEFAULT_HOLD_OPEN_SECONDS, or a lockdown without end
    actor: str | None = None


class DoorState(Struct, frozen=True):
    """Published as `door` in `device status --json`."""

    is_unlocked: bool = field(name="unlocked", default=False)
    is_open: bool | None = field(name="open", default=None)  # None: there is no door contact
    alarms: tuple[Alarm, ...] = ()
    faults: dict[str, str] = {}  # by component
    mode: DoorMode = "waiting"
    failure_count: int = field(name="failures", default=0)  # at the camera, as is the next
    is_locked_out: bool = field(name="locked_out", default=False)
    is_clock_trusted: bool = field(name="date_is_sure", default=False)
    enrolment_count: int = 0  # of those started at the door since the service started
    enrolling_person_id: str | None = None  # set while an existing person is gaining a biometric
    access_mode: AccessMode = "normal"
    access_mode_seconds: int | None = None  # that remain; None: until it is changed
    card_reader_failure_count: int = field(name="card_reader_failures", default=0)
    is_card_reader_locked_out: bool = field(name="card_reader_locked_out", default=False)
    claimed_person_id: str | None = None  # whose card or code was read, and whose biometric must follow
    claim_count: int = 0  # since the service started
    enrolment: EnrolmentStatus = EnrolmentStatus()
    # Set during a site's lockdown, to the door's own mode, which applies again afterwards.
    overridden_mode: AccessModeRequest | None = None

    @property
    def is_site_in_lockdown(self) -> bool:
        return self.overridden_mode is not None


class DoorEvent(Struct, frozen=True):
    """Published as `last_event` in `device status --json`."""

    kind: EventKind
    unix_time: float = field(name="time")
    monotonic_time: float = field(name="at")  # gives the event's age even if the wall clock jumps
    person_name: str | None = field(name="person", default=None)
    reason: str = ""
    card: int | None = None  # sent to the access panel, or read and unknown; never logged
    person_id: str | None = None
    reason_code: DenialReason | None = None
    actor: str | None = None  # the operator whose request caused it


class InputChanged(Struct, frozen=True):
    role: InputRole
    is_active: bool


class BiometricMatch(Struct, frozen=True):
    """An enrolled person has matched, and has passed every configured PAD check."""

    person: Person
    factors: str  # such as "iris" or "iris and ear"
    stored_hours: Hours = Hours()  # read with the person, so that a change takes effect at once


class CredentialRead(Struct, frozen=True):
    """The card reader has read a card, or a whole guest code."""

    kind: Literal["card", "code"]
    person: Person | None  # None: nobody has it
    stored_hours: Hours = Hours()
    card: int | None = None


class CredentialUnreadable(Struct, frozen=True):
    """The card reader has sent an invalid frame. It does not count towards the lockout."""

    reason: str


class AuthenticationFailed(Struct, frozen=True):
    reason: DenialReason
    person: Person | None = None  # who matched, if only a later check failed
    counts_for_lockout: bool = True  # False if the attempt was abandoned, or made during a lockout


class AcquisitionFailed(Struct, frozen=True):
    """A presentation gave no usable sample. It does not count towards the lockout."""

    reason: str


class RosterUnused(Struct, frozen=True):
    """The roster is intact and has never held anyone, so no administrator can authorise an enrolment."""


class EnrolmentSampleCaptured(Struct, frozen=True):
    """An enrolment has gained one sample."""


class CaptureAdvanced(Struct, frozen=True):
    """An enrolment's progress in one modality. It replaces the previous one."""

    modality: Modality
    captures: tuple[CaptureProgress, ...]


class HeadTurnRequested(Struct, frozen=True):
    """An ear's enrolment needs the person to turn their head."""


class EnrolmentCompleted(Struct, frozen=True):
    person: Person


class UnlockRequest(Struct, frozen=True):
    """Unlock for the configured `unlock_seconds`, except in lockdown."""

    source: str
    actor: str | None = None


class LockRequest(Struct, frozen=True):
    """Lock at once, and end hold-open."""

    source: str


class SiteLockdownChanged(Struct, frozen=True):
    is_active: bool


class EnrolmentWindowRequest(Struct, frozen=True):
    """Let the button enrol one person without an administrator.

    A duration of 0 closes the window, and stops an enrolment that is under way.
    """

    duration_seconds: float
    person: Person | None = None  # who gains the biometric; None: a new person
    actor: str | None = None


class EnrolmentRequest(Struct, frozen=True):
    """Start at once what the button starts in a window. It is ignored during another enrolment."""

    person: Person
    actor: str
    on_existing: OnExisting = "match"


class LockoutResetRequest(Struct, frozen=True):
    """End each reader's lockout, and forget the failed attempts."""

    actor: str | None = None


class PanelSignal(Struct, frozen=True):
    """The outputs that an access panel commands, until its next signal."""

    green: bool = False
    red: bool = False
    buzzer: bool = False


class Notice(Struct, frozen=True):
    """Text for the log."""

    text: str
    actor: str | None = None


class ComponentStatus(Struct, frozen=True):
    """A component's fault, or None if it works. Only a change is logged."""

    component: str
    fault: str | None = None


type EnrolmentProgress = (
    EnrolmentSampleCaptured | CaptureAdvanced | HeadTurnRequested | EnrolmentCompleted | AcquisitionFailed
)
type Attempt = BiometricMatch | CredentialRead | AuthenticationFailed
type ReaderEvent = Attempt | CredentialUnreadable | RosterUnused | EnrolmentProgress
type Request = (
    UnlockRequest
    | LockRequest
    | AccessModeRequest
    | SiteLockdownChanged
    | EnrolmentWindowRequest
    | EnrolmentRequest
    | LockoutResetRequest
    | PanelSignal
    | ComponentStatus
)
type InputEvent = InputChanged | ReaderEvent | Request | Notice


class DoorPort(Protocol):
    """The access controller as a reader or an adapter sees it. Both methods are thread-safe."""

    def post_event(self, event: InputEvent) -> None: ...

    def get_state(self) -> DoorState: ...
