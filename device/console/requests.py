"""All that the console can ask of the service. The service checks the session and its role for each."""

import time
from datetime import date
from typing import ClassVar, Literal

import msgspec

from device.connection import Message
from device.console import views
from device.console.views import Outcome, PageIndex, PersonOutcome
from device.domain.errors import EarisError
from device.domain.events import AccessMode
from device.domain.modality import Modality, OnExisting
from device.domain.operator import Role
from device.domain.site import Confirmations

MAX_CSV_BYTES, MAX_MODEL_BYTES, MAX_BACKUP_BYTES = 16 * 2**20, 512 * 2**20, 1024 * 2**20
JOB_TIMEOUT_SECONDS = 3600  # re-encoding 10,000 people on a small Pi takes many minutes

PERSON_TEXT_FIELDS = ("name", "group", "card", "valid_from", "valid_until", "consent", "retention_days")

PersonStatus = Literal["suspended", "expired", "expiring", "unenrolled", "administrator"]
type RefusalKind = Literal["signed_out", "forbidden", "not_found", "invalid", "throttled", "unavailable"]


class RefusalError(EarisError):
    def __init__(self, kind: RefusalKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Request[Response](Message, frozen=True):
    min_role: ClassVar[Role | None] = "owner"  # None: it needs no session
    max_upload_bytes: ClassVar[int] = 0  # if not 0, a file follows once the service has accepted the request
    has_download: ClassVar[bool] = False  # a file follows the response
    is_replicated: ClassVar[bool] = False  # at a site, the reply says which doors have confirmed the change


class PublicRequest[Response](Request[Response], frozen=True):
    min_role = None


class ViewerRequest[Response](Request[Response], frozen=True):
    min_role = "viewer"


class ManagerRequest[Response](Request[Response], frozen=True):
    min_role = "manager"


# Accounts


class CheckClaimed(PublicRequest[bool], frozen=True): ...


class SignIn(PublicRequest[views.Session], frozen=True):
    name: str
    password: str
    address: str


class Claim(PublicRequest[views.Session], frozen=True):
    """Create an owner's account, or take over the one of that name."""

    code: str
    name: str
    password: str
    address: str


class ExtendSession(ViewerRequest[None], frozen=True):
    """The operator is active. No other request says so, as a page may poll unattended."""


class SignOut(ViewerRequest[None], frozen=True): ...


class ChangePassword(ViewerRequest[None], frozen=True):
    current_password: str
    new_password: str


class ListOperators(Request[views.OperatorsView], frozen=True): ...


class AddOperator(Request[None], frozen=True):
    name: str
    role: Role
    password: str


class ChangeOperator(Request[None], frozen=True):
    name: str
    role: Role
    password: str | None = None  # None: unchanged


class RemoveOperator(Request[None], frozen=True):
    name: str


class RevokeSession(Request[None], frozen=True):
    number: int


# The door, its cameras and enrolment


class GetDoor(ViewerRequest[views.DoorView], frozen=True): ...


class Unlock(ManagerRequest[None], frozen=True): ...


class SetMode(ManagerRequest[Outcome], frozen=True):
    mode: AccessMode
    shown_mode: AccessMode  # if it has changed since, only a lockdown is applied
    duration_seconds: float | None = None


class SetSiteLockdown(ManagerRequest[Outcome], frozen=True):
    is_replicated = True
    is_active: bool


class ClearLockout(ManagerRequest[None], frozen=True): ...


class GetSystem(ViewerRequest[views.SystemView], frozen=True): ...


class ListCameras(ManagerRequest[list[views.CameraView]], frozen=True): ...


class GetFrame(ManagerRequest[views.LiveFrame], frozen=True):
    modality: Modality


class TrySettings(ManagerRequest[None], frozen=True):
    modality: Modality
    values: dict[str, str] | None  # the fields of `CameraSettings` as typed; None ends the trial


class GetEnrolment(ManagerRequest[views.EnrolmentView], frozen=True):
    person_id: str
    number: int | None = None  # from `StartEnrolment`


class StartEnrolment(ManagerRequest[int], frozen=True):
    """The response is the door's `enrolment_count`."""

    person_id: str
    consent: str = ""
    on_existing: OnExisting = "match"
    is_administrator: bool = False  # applies only while the door has no enrolled administrator


class StopEnrolment(ManagerRequest[None], frozen=True):
    number: int  # from `StartEnrolment`


# People


class ListPeople(ViewerRequest[views.PeopleView], frozen=True):
    text: str = ""
    group: str = ""
    status: PersonStatus | None = None
    page_index: PageIndex = 0


class GetPerson(ViewerRequest[views.PersonView], frozen=True):
    person_id: str | None


class GetReport(ViewerRequest[views.ReportView], frozen=True):
    person_id: str


class SavePerson(ManagerRequest[PersonOutcome], frozen=True):
    is_replicated = True
    person_id: str | None  # None: a new person
    values: dict[str, str | bool]  # only the fields to change, as typed


class ErasePerson(ManagerRequest[None], frozen=True):
    is_replicated = True
    person_id: str


class CombinePeople(ManagerRequest[PersonOutcome], frozen=True):
    is_replicated = True
    person_id: str  # whose name and card are kept
    other_id: str


class SeparatePerson(ManagerRequest[PersonOutcome], frozen=True):
    is_replicated = True
    person_id: str
    shown_ids: list[str]  # of their duplicates; if those have changed since, nothing is done


class GetUnknownCard(ManagerRequest[tuple[int, float]], frozen=True): ...


class IssueGuestCode(ManagerRequest[Outcome], frozen=True):
    """The response's summary is the code."""

    is_replicated = True
    person_id: str
    duration_seconds: int


class RevokeGuestCode(ManagerRequest[None], frozen=True):
    is_replicated = True
    person_id: str


# Hours and the log


class GetHours(ViewerRequest[views.HoursView], frozen=True): ...


class SetSchedule(ManagerRequest[None], frozen=True):
    is_replicated = True
    group: str
    periods: list[str] | None  # None deletes the schedule


class SetDoors(ManagerRequest[None], frozen=True):
    is_replicated = True
    group: str
    door_names: list[str] | None  # None lifts the limit
    shown_names: tuple[str, ...] | None  # if the limit has changed since, nothing is done


class SetHolidays(ManagerRequest[None], frozen=True):
    is_replicated = True
    first_day: str
    last_day: str
    is_holiday: bool


class LogFilter(msgspec.Struct, frozen=True):
    person: str = ""
    event: str = ""
    door: str = ""
    since: date | None = None
    until: date | None = None  # inclusive


class SearchLog(ViewerRequest[views.LogView], frozen=True):
    conditions: LogFilter
    page_index: PageIndex = 0


# Jobs: slow or large, so each runs in a process of its own


class ExportPeople(ViewerRequest[None], frozen=True):
    has_download = True


class ExportLog(ViewerRequest[None], frozen=True):
    has_download = True
    conditions: LogFilter


class ExportReport(ViewerRequest[None], frozen=True):
    has_download = True
    person_id: str


class ImportPeople(ManagerRequest[views.ImportView], frozen=True):
    max_upload_bytes = MAX_CSV_BYTES
    is_replicated = True
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    preview_digest: str | None = None  # of the changes that may be stored; None asks for a preview


class RunChecks(ManagerRequest[list[tuple[str, str, str]]], frozen=True): ...


class CreateBackup(Request[Outcome], frozen=True):
    has_download = True
    passphrase: str


class RestoreBackup(Request[Outcome], frozen=True):
    max_upload_bytes = MAX_BACKUP_BYTES
    is_replicated = True
    passphrase: str
    is_replacing: bool


class InstallModel(Request[Outcome], frozen=True):
    max_upload_bytes = MAX_MODEL_BYTES
    is_replicated = True  # a model may enrol people
    is_forced: bool


class RollBackModel(Request[Outcome], frozen=True):
    modality: Modality


SignInRequest = CheckClaimed | SignIn | Claim
AccountChange = ChangePassword | AddOperator | ChangeOperator | RemoveOperator | RevokeSession
OperatorRequest = ExtendSession | SignOut | ListOperators | AccountChange
DoorRequest = GetDoor | Unlock | SetMode | SetSiteLockdown | ClearLockout | GetSystem
CameraRequest = ListCameras | GetFrame | TrySettings
EnrolmentRequest = GetEnrolment | StartEnrolment | StopEnrolment
PeopleRequest = (ListPeople | GetPerson | GetReport | SavePerson | ErasePerson) | (
    GetUnknownCard | IssueGuestCode | RevokeGuestCode
)
DuplicateRequest = CombinePeople | SeparatePerson
HoursRequest = GetHours | SetSchedule | SetDoors | SetHolidays
JobRequest = (ExportPeople | ExportLog | ExportReport | ImportPeople) | (
    RunChecks | CreateBackup | RestoreBackup | InstallModel | RollBackModel
)
AnyRequest = (SignInRequest | OperatorRequest | DoorRequest | CameraRequest | EnrolmentRequest) | (
    PeopleRequest | DuplicateRequest | HoursRequest | SearchLog | JobRequest
)


class Call[Body](msgspec.Struct, frozen=True):
    token: str
    request: Body
    sent_at: float = msgspec.field(default_factory=time.monotonic)


class Reply[Body](msgspec.Struct, frozen=True):
    body: Body | None = None
    refusal: tuple[RefusalKind, str] | None = None
    confirmations: Confirmations | None = None


def create_refusal(error: EarisError) -> Reply[object]:
    message = str(error).encode(errors="replace").decode()  # a path may not be UTF-8
    return Reply(refusal=(error.kind if isinstance(error, RefusalError) else "invalid", message))
