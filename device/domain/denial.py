"""Why access is denied: a code for programs, and its text for people."""

from enum import StrEnum, auto

from device.domain.person import Person


class DenialReason(StrEnum):
    """The values are published as `reason_code`."""

    # Authentication
    NOBODY_ENROLLED = auto()
    NO_MATCH = auto()
    IRIS_NOT_MATCHED = auto()
    EAR_NOT_MATCHED = auto()
    FACTOR_MISMATCH = auto()
    CAMERA_PATTERN = auto()
    UNCONFIRMED_REFERENCES = auto()
    UNKNOWN_CARD = auto()
    SHARED_CARD = auto()
    UNKNOWN_CODE = auto()
    CODE_EXPIRED = auto()
    # A door that requires a card and a biometric
    CARD_REQUIRED = auto()
    NO_BIOMETRIC = auto()
    BIOMETRIC_TIMEOUT = auto()
    HOLDER_NOT_MATCHED = auto()
    # Presentation attack detection
    PAD_EYE_LOST = auto()
    PAD_NO_PUPIL_RESPONSE = auto()
    PAD_EAR_LOST = auto()
    PAD_NO_RELIEF = auto()
    # Authorization
    LOCKDOWN = auto()
    LOCKED_OUT = auto()
    TAMPER = auto()
    CLOCK_UNSYNCHRONISED = auto()
    SUSPENDED = auto()
    NOT_YET_VALID = auto()
    EXPIRED = auto()
    NO_SCHEDULE = auto()
    OUTSIDE_SCHEDULE = auto()
    OTHER_DOOR = auto()
    DAMAGED_HOURS = auto()
    NO_CARD = auto()


_MESSAGES = {
    DenialReason.NOBODY_ENROLLED: "nobody is enrolled",
    DenialReason.NO_MATCH: "not recognised",
    DenialReason.IRIS_NOT_MATCHED: "the ear matched, but no iris did",
    DenialReason.EAR_NOT_MATCHED: "the iris matched, but no ear did",
    DenialReason.FACTOR_MISMATCH: "the iris and the ear are those of two people",
    DenialReason.CAMERA_PATTERN: (
        "a pattern that is fixed to the camera could cause a false match; "
        "clean the cover glass, check the light, and move slightly"
    ),
    DenialReason.UNCONFIRMED_REFERENCES: (
        "references from before release 0.3.0 cannot rule out a pattern on the cover glass or in the light; "
        "clean the cover glass, and enrol again"
    ),
    DenialReason.UNKNOWN_CARD: "unknown card",
    DenialReason.SHARED_CARD: "two people have this card; `device check` names them",
    DenialReason.UNKNOWN_CODE: "unknown guest code",
    DenialReason.CODE_EXPIRED: "the guest code has expired",
    DenialReason.CARD_REQUIRED: "this door needs a card or a code first",
    DenialReason.NO_BIOMETRIC: "this door needs an iris or an ear too, and none is enrolled",
    DenialReason.BIOMETRIC_TIMEOUT: "no iris or ear followed the card or code in time",
    DenialReason.HOLDER_NOT_MATCHED: "the person at the camera does not match the holder of the card or code",
    DenialReason.PAD_EYE_LOST: "the eye did not stay in view for the light challenge",
    DenialReason.PAD_NO_PUPIL_RESPONSE: "the pupil did not answer the light",
    DenialReason.PAD_EAR_LOST: "the ear did not stay in view for the two lamps",
    DenialReason.PAD_NO_RELIEF: "the ear looks flat under the two lamps",
    DenialReason.LOCKDOWN: "the door is in lockdown",
    DenialReason.LOCKED_OUT: "locked out",
    DenialReason.TAMPER: "the tamper switch is open",
    DenialReason.CLOCK_UNSYNCHRONISED: "access is limited in time, and the clock is not synchronised",
    DenialReason.SUSPENDED: "suspended",
    DenialReason.NOT_YET_VALID: "not valid before {person.valid_from}",
    DenialReason.EXPIRED: "not valid after {person.valid_until}",
    DenialReason.NO_SCHEDULE: "there is no schedule for the group {groups}",
    DenialReason.OUTSIDE_SCHEDULE: "outside the hours of the group {groups}",
    DenialReason.OTHER_DOOR: "the group {groups} is limited to other doors",
    DenialReason.DAMAGED_HOURS: "the stored schedules are damaged; see `device check`",
    DenialReason.NO_CARD: "no card number to send to the panel",
}


def format_denial(reason: DenialReason, person: Person | None = None) -> str:
    """Return the text of `reason`. A reason that concerns dates or a group needs the `person`."""
    return _MESSAGES[reason].format(person=person, groups=" and ".join(person.groups if person else ()))
