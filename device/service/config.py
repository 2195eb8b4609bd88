"""The whole config, and the constraints between its tables."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from device.access.config import AccessConfig, ControllerConfig, LockConfig, LockoutConfig
from device.config_file import read_config_file
from device.console.config import ConsoleConfig
from device.domain.config_table import ConfigTable
from device.domain.modality import Modality
from device.domain.person import MAX_RETENTION_DAYS
from device.hardware.config import CameraConfig, PinsConfig, check_distinct_pins
from device.integrations.config import MqttConfig, OsdpConfig
from device.readers.camera.config import RecognitionConfig
from device.readers.wiegand.config import CardReaderConfig
from device.site.server.config import SiteConfig


class LogConfig(ConfigTable, frozen=True):
    retention_days: Annotated[int, Meta(ge=1, le=MAX_RETENTION_DAYS)] | None = None  # None: no limit by age


class Config(ConfigTable, frozen=True):
    pins: PinsConfig
    camera: CameraConfig = CameraConfig()
    ear_camera: CameraConfig | None = None  # None: `camera` serves both modalities
    recognition: RecognitionConfig = RecognitionConfig()
    card_reader: CardReaderConfig | None = None
    lock: LockConfig = LockConfig()
    lockout: LockoutConfig = LockoutConfig()
    access: AccessConfig = AccessConfig()
    log: LogConfig = LogConfig()
    mqtt: MqttConfig | None = None
    osdp: OsdpConfig | None = None
    console: ConsoleConfig | None = None
    site: SiteConfig | None = None

    def __post_init__(self) -> None:
        uses_ear = Modality.EAR in self.recognition.modalities
        has_lamps = None not in (self.pins.left_lamp, self.pins.right_lamp)
        if uses_ear and self.recognition.relief_check and not has_lamps:
            raise ValueError("[recognition] relief_check needs [pins] left_lamp and right_lamp")
        if self.ear_camera and not uses_ear:
            raise ValueError(f"[ear_camera] is set, but [recognition] policy is {self.recognition.policy!r}")
        if reader := self.card_reader:
            check_distinct_pins([*self.pins.get_pin_numbers().items(), ("d0", reader.d0), ("d1", reader.d1)])

    @property
    def controller(self) -> ControllerConfig:
        reader = self.card_reader
        return ControllerConfig(
            self.lock,
            self.lockout,
            self.access,
            has_access_panel=self.osdp is not None,
            has_card_reader=reader is not None,
            biometric_timeout_seconds=(
                reader.biometric_within_seconds if reader and reader.require_biometric else None
            ),
        )

    @property
    def cameras(self) -> dict[Modality, CameraConfig]:
        """The camera of each modality that the policy uses."""
        cameras = {Modality.IRIS: self.camera, Modality.EAR: self.ear_camera or self.camera}
        return {modality: cameras[modality] for modality in self.recognition.modalities}

    def list_warnings(self) -> list[str]:
        """List the settings that weaken security, which the log and `device status` repeat."""
        recognition = self.recognition
        conditions = {
            "light_challenge is off: a photograph of an eye can open the door": (
                Modality.IRIS in recognition.modalities and not recognition.light_challenge
            ),
            "relief_check is off: a photograph of an ear can open the door": (
                Modality.EAR in recognition.modalities and not recognition.relief_check
            ),
            "the pins are simulated: no real lock is driven": self.pins.simulated is not None,
        }
        return [warning for warning, applies in conditions.items() if applies]


def read_config(path: Path) -> Config:
    return read_config_file(path, Config)
