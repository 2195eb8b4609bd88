"""Constructing a door's components, for the service and the simulation alike."""

import importlib
import random
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from device.domain.errors import ConfigError
from device.hardware.boards import Board
from device.hardware.clock import Clock
from device.hardware.pins import Pins
from device.integrations.adapter import Adapter
from device.integrations.osdp.pairing_window import PairingWindow
from device.readers.camera.pad import PadChallenge
from device.readers.camera.reader import CameraReader
from device.readers.camera.rig import CameraRig, SourceFactory
from device.readers.wiegand.reader import CardReader
from device.service.config import Config
from device.service.control_loop import ControlLoop
from device.service.persistence import read_persistent_state

if TYPE_CHECKING:
    from device.site.monitor import SiteMonitor


class DoorComponents(NamedTuple):
    pins: Pins
    control_loop: ControlLoop
    camera_rig: CameraRig
    camera_reader: CameraReader
    card_reader: CardReader | None


def build_door(
    config: Config,
    state_directory: Path,
    *,
    board: Board,
    clock: Clock,
    create_source: SourceFactory,
    rng: random.Random,
) -> DoorComponents:
    """Claim the pins, with the door locked. No thread is started and no camera is opened."""
    pins = Pins(config.pins, board)
    stored = read_persistent_state(state_directory, has_site=config.site is not None)
    control_loop = ControlLoop(config.controller, pins, clock, stored)
    rig = CameraRig(config.cameras, create_source, pins, clock)
    challenge = PadChallenge(config.recognition, rig, rng)
    needs_card = config.controller.biometric_timeout_seconds is not None
    reader = CameraReader(config.recognition, state_directory, control_loop, rig, challenge, needs_card)
    card_reader = None
    if lines := config.card_reader:
        card_reader = CardReader(
            board.claim_wiegand(lines.d0, lines.d1), state_directory, control_loop, clock
        )
    return DoorComponents(pins, control_loop, rig, reader, card_reader)


def create_site_monitor(config: Config) -> "SiteMonitor | None":
    if not config.site:
        return None
    from device.site.monitor import SiteMonitor  # 5 MiB, which a single door need not hold

    return SiteMonitor(config.site.cut_off_seconds)


def build_integrations(
    config: Config, state_directory: Path, pairing: PairingWindow, site: "SiteMonitor | None"
) -> list[Adapter]:
    """Return an adapter for each configured integration. None does any I/O until it is run."""
    adapters: list[Adapter] = []
    try:
        if config.mqtt:
            from device.integrations.mqtt.adapter import MqttAdapter

            adapters.append(MqttAdapter(config.mqtt, config.pins))
        if config.osdp:
            from device.integrations.osdp.adapter import OsdpAdapter

            adapters.append(OsdpAdapter(config.osdp, state_directory, pairing))
        if config.site and site:
            from device.site.adapter import SiteAdapter

            adapters.append(SiteAdapter(config.site, state_directory, site, config.log.retention_days))
        if config.console:  # its server is built later, once the pins are claimed
            importlib.import_module("device.service.console.server")
    except ImportError as error:
        raise ConfigError(
            f"the config needs {error.name}, which is missing: "
            'in the checkout, pip install ".[console,mqtt,osdp,site]"'
        ) from error
    return adapters
