"""The exceptions whose messages are written for users."""


class EarisError(Exception):
    """The base class. The message names the cause and, where there is one, the remedy."""


class ImageError(EarisError):
    """A file or array cannot be decoded as an image."""


class DatasetError(EarisError):
    """A directory of images has an unexpected layout, or too few images."""


class ModelError(EarisError):
    """A model is corrupt, too large, or from a later release."""


class SampleQualityError(EarisError):
    """A frame fails a quality check, so it is neither enrolled nor compared."""


class NoDetectionError(SampleQualityError):
    """No eye or ear is detected in a frame."""


class ConfigError(EarisError):
    """The config is unreadable or invalid."""


class HardwareError(EarisError):
    """A camera or a GPIO pin cannot be used."""


class RosterError(EarisError):
    """The roster or its key cannot be read or written."""


class RosterCorruptionError(RosterError):
    def __init__(self, path: object, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}); recover it with `device restore --replace BACKUP`")


class DamagedRecordError(RosterCorruptionError):
    """One encrypted record fails authentication. The rest of the roster may be intact."""


class MissingRosterError(RosterError):
    """The state directory has had a roster, which is gone."""


class EnrolmentError(EarisError):
    """A person cannot be enrolled or changed as requested."""


class DuplicateEnrolmentError(EnrolmentError):
    """The iris or ear is enrolled under another name."""


class SuspectedDuplicateError(DuplicateEnrolmentError):
    """The iris or ear matches another person's, but a pattern fixed to the camera may be the cause."""


class RemovedPersonError(EnrolmentError):
    """A bulk command skips a person who was removed."""

    def __init__(self) -> None:
        super().__init__("removed from this door earlier; only `device enrol NAME IMAGE...` brings them back")


class SiteError(EarisError):
    """A site cannot be created, joined or changed as requested."""


class ArchiveError(EarisError):
    """A backup or an export is corrupt, or its passphrase is wrong."""
