"""The `[card_reader]` table of the config."""

from typing import Annotated

from msgspec import Meta

from device.domain.config_table import ConfigTable
from device.hardware.config import GpioNumber


class CardReaderConfig(ConfigTable, frozen=True):
    d0: GpioNumber
    d1: GpioNumber
    require_biometric: bool = False
    biometric_within_seconds: Annotated[float, Meta(ge=1, le=60)] = 15
