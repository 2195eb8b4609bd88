"""The service: the control loop in the main thread, and each reader and adapter in their own."""

import random
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import cv2

from device.domain.errors import EarisError, HardwareError
from device.hardware.clock import ClockStopped, SystemClock
from device.hardware.frame_source import ThreadedFrameSource
from device.hardware.frames import CAPTURE_TIMEOUT_SECONDS
from device.hardware.pins import open_board
from device.integrations.adapter import Adapter
from device.integrations.osdp.pairing_window import PairingWindow
from device.readers.camera.reader import CameraReader
from device.readers.camera.rig import SourceFactory
from device.readers.wiegand.reader import CardReader
from device.service.camera_access.local import LocalCameras
from device.service.config import Config
from device.service.console.one_time_code import OneTimeCode
from device.service.control_loop import CYCLE_SECONDS, ControlLoop
from device.service.control_server import ControlServer
from device.service.control_socket import is_service_running
from device.service.maintenance import RosterMaintenance
from device.service.persistence import DoorFileRecorder
from device.service.recorders import JournalRecorder, RosterRecorder
from device.service.systemd import notify_systemd
from device.service.wiring import build_door, build_integrations, create_site_monitor
from device.storage.door_files import lock_door_files

WATCHDOG_INTERVAL_SECONDS = 0.5
READER_TIMEOUT_SECONDS = 60.0  # far longer than any presentation, so a thread must be blocked in a driver


def run_service(
    config: Config,
    state_directory: Path,
    clock: SystemClock,
    create_source: SourceFactory = ThreadedFrameSource,
) -> None:
    """Run until `clock.stop_event` is set. On any exit, the door is locked before any thread is joined."""
    if is_service_running(state_directory):
        raise EarisError(f"a service is already running on {state_directory}")
    with ExitStack() as stack:
        with suppress(OSError):  # the exit button must work even without a state directory
            state_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(lock_door_files(state_directory, is_service=True))
        _run_door(config, state_directory, clock, create_source)


def _run_door(
    config: Config, state_directory: Path, clock: SystemClock, create_source: SourceFactory
) -> None:
    cv2.setNumThreads(1)  # leave the other cores to the control loop and the camera's pipeline
    pairing, console_code = PairingWindow(), OneTimeCode()
    site = create_site_monitor(config)
    integrations = build_integrations(config, state_directory, pairing, site)
    pins, control_loop, rig, reader, card_reader = build_door(
        config,
        state_directory,
        board=open_board(config.pins),
        clock=clock,
        create_source=create_source,
        rng=random.SystemRandom(),
    )
    door_files = DoorFileRecorder(state_directory, control_loop)
    cameras = LocalCameras(rig, config.pins)
    adapters: list[Adapter] = [
        JournalRecorder(),
        RosterRecorder(state_directory),
        door_files,
        RosterMaintenance(state_directory, config, site),
        ControlServer(
            state_directory, config, cameras, control_loop, door_files, pairing, console_code, site
        ),
        *integrations,
    ]
    if config.console:
        from device.service.console.context import Door
        from device.service.console.server import ConsoleServer

        door = Door(config, state_directory.absolute(), control_loop, rig, reader)
        adapters.append(ConsoleServer(door, config.console, console_code))
    reader_threads = [
        threading.Thread(target=_run_reader, args=[each], daemon=True)
        for each in (reader, card_reader)
        if each
    ]
    try:
        with closing(pins):
            for adapter in adapters:
                control_loop.start_adapter(adapter)
            control_loop.publish_service_event("started", f"policy {config.recognition.policy}")
            for warning in config.list_warnings():
                control_loop.publish_service_event("notice", warning)
            for thread in reader_threads:
                thread.start()
            _run_control_loop(control_loop, reader, clock)
    except EarisError as error:
        control_loop.publish_service_event("fault", str(error))
        raise
    finally:
        clock.stop_event.set()
        control_loop.stop_adapters()
        for thread in filter(threading.Thread.is_alive, reader_threads):
            thread.join(CAPTURE_TIMEOUT_SECONDS + 1)


def _run_control_loop(control_loop: ControlLoop, reader: CameraReader, clock: SystemClock) -> None:
    control_loop.run_cycle(0)
    notify_systemd("READY=1")
    watchdog_due_at = clock.get_monotonic_time()
    while not clock.stop_event.is_set():
        control_loop.run_cycle(CYCLE_SECONDS)
        now = clock.get_monotonic_time()
        if reader.blocked_seconds > READER_TIMEOUT_SECONDS:
            raise HardwareError(f"camera: no response for {READER_TIMEOUT_SECONDS:g} s; a restart is needed")
        if now >= watchdog_due_at:  # only from this loop, so that systemd notices if relocking has stopped
            notify_systemd("WATCHDOG=1")
            watchdog_due_at = now + WATCHDOG_INTERVAL_SECONDS


def _run_reader(reader: CameraReader | CardReader) -> None:
    with suppress(ClockStopped), closing(reader):
        while True:
            reader.run_step()
