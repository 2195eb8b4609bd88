"""`device check`: each component is exercised as the service would use it, without unlocking the door."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.hardware.pins import Pins, open_board
from device.integrations.osdp.pairing_window import PairingWindow
from device.operations.gallery_cache import GalleryCache
from device.operations.roster_warnings import list_roster_warnings
from device.operations.verification import verify_roster
from device.recognition.acquisition import Rejection, acquire_sample
from device.recognition.components import Preprocessor
from device.recognition.sample import Sample
from device.service.camera_access import open_cameras
from device.service.camera_access.protocol import Lamp
from device.service.camera_check import (
    describe_burst,
    list_frame_rate_warnings,
    list_frame_warnings,
    list_reference_warnings,
    read_references,
)
from device.service.config import Config
from device.service.control_socket import is_service_running, send_request
from device.service.lamp_check import describe_lamp
from device.service.wiring import build_integrations, create_site_monitor
from device.storage.roster import Roster

_SIDE_LAMPS: tuple[Lamp, ...] = ("left_lamp", "right_lamp")


class CheckResult(NamedTuple):
    status: Literal["ok", "warning", "FAILED"]
    component: str
    detail: str


class _Recognition(NamedTuple):
    """What the check of a model passes to the check of its camera."""

    preprocessor: Preprocessor | None = None
    references: Sequence[Sample] = ()


def check_door(
    config: Config, state_directory: Path, image_path: Path | None = None, *, force: bool = False
) -> Iterator[CheckResult]:
    """With `image_path`, save an annotated frame there; with two modalities, add each one's name to it."""
    modalities = config.recognition.modalities
    yield _run_check("config", partial(_check_config, config, state_directory))
    yield from (CheckResult("warning", "config", warning) for warning in config.list_warnings())
    yield from _check_roster(config, state_directory)
    recognitions = {}
    for modality in modalities:
        recognitions[modality] = yield from _check_model(state_directory, modality)
    if is_service_running(state_directory):
        yield _run_check("service", partial(_check_service, state_directory))
    else:
        yield _run_check("pins", partial(_check_pins, config))
    for modality in modalities:
        path = image_path
        if image_path and len(modalities) > 1:
            path = image_path.with_stem(f"{image_path.stem}-{modality}")
        yield from _check_camera(config, state_directory, modality, recognitions[modality], path, force=force)


def _run_check(component: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult("ok", component, check())
    except EarisError as error:
        return CheckResult("FAILED", component, str(error))


def _check_config(config: Config, state_directory: Path) -> str:
    adapter_names = [
        adapter.name
        for adapter in build_integrations(
            config, state_directory, PairingWindow(), create_site_monitor(config)
        )
    ]
    reader_names = ["card reader"] * bool(config.card_reader)
    return ", ".join([f"policy {config.recognition.policy}", *reader_names, *adapter_names])


def _check_roster(config: Config, state_directory: Path) -> Iterator[CheckResult]:
    try:
        with Roster(state_directory, create=False) as roster:
            findings = list(verify_roster(roster))
            if not any(finding.is_failure for finding in findings):
                yield _run_check("roster", partial(_check_people, config, roster))
            for is_failure, text in findings:
                yield CheckResult("FAILED" if is_failure else "warning", "roster", text)
            yield from (CheckResult("warning", "roster", text) for text in list_roster_warnings(roster))
    except EarisError as error:
        yield CheckResult("FAILED", "roster", str(error))


def _check_people(config: Config, roster: Roster) -> str:
    people = roster.list_people()
    scheduled = {*config.access.schedules, *roster.hours.read_hours().schedules}
    if unscheduled := {group for person in people for group in person.groups} - scheduled:
        groups = ", ".join(sorted(unscheduled))
        raise EarisError(
            f"these groups are denied until `device hours` or [access.schedules] names them: {groups}"
        )
    if roster.is_unused():
        return "nobody is enrolled: hold the button, or use `device enrol`"
    return f"{len(people)} enrolled"


def _check_model(state_directory: Path, modality: Modality) -> Generator[CheckResult, None, _Recognition]:
    component, preprocessor = f"{modality} model", None
    try:
        with Roster(state_directory, create=False) as roster:
            with GalleryCache(roster).lock_galleries([modality]) as [gallery]:
                detail = f"{gallery.recogniser.model.recipe} passes its self-test; {len(gallery)} templates"
            yield CheckResult("ok", component, detail)
            component, preprocessor = f"{modality} references", gallery.recogniser.preprocessor
            if not preprocessor.geometry:
                return _Recognition(preprocessor)
            references, format_1_names = read_references(roster, modality, preprocessor.geometry)
    except EarisError as error:
        yield CheckResult("FAILED", component, str(error))
        return _Recognition(preprocessor)
    for warning in list_reference_warnings(preprocessor.geometry, references, format_1_names):
        yield CheckResult("warning", component, warning)
    return _Recognition(preprocessor, references)


def _check_service(state_directory: Path) -> str:
    if faults := send_request(state_directory).door.faults:
        raise EarisError("; ".join(f"{component}: {fault}" for component, fault in faults.items()))
    return "running, and reports no fault in the camera and pins that it holds"


def _check_pins(config: Config) -> str:
    with closing(Pins(config.pins, board := open_board(config.pins))) as pins:
        if lines := config.card_reader:
            board.claim_wiegand(lines.d0, lines.d1)
        active_roles = [role for role, is_active in pins.inputs.items() if is_active]
    if stuck_roles := [role for role in active_roles if role != "door_contact"]:
        raise EarisError(f"{' and '.join(stuck_roles)}: active; check the wiring, or see [pins] inverted")
    detail = f"the relay on GPIO {config.pins.relay} is at its locked level"
    return f"{detail}; the door is open" if active_roles else detail


def _check_camera(
    config: Config,
    state_directory: Path,
    modality: Modality,
    recognition: _Recognition,
    image_path: Path | None,
    *,
    force: bool,
) -> Iterator[CheckResult]:
    component, (preprocessor, references) = f"{modality} camera", recognition
    try:
        with open_cameras(config, state_directory, is_reserved=False) as cameras:
            burst = cameras.capture_burst(modality)
        results = [acquire_sample(preprocessor, frame) for frame in burst.frames] if preprocessor else []
        detail = describe_burst(burst, results[-1] if results else None, modality, image_path, force=force)
    except EarisError as error:
        yield CheckResult("FAILED", component, str(error))
        return
    yield CheckResult("ok", component, detail)
    warnings = [*list_frame_rate_warnings(config, modality, burst.frame_rate)]
    if preprocessor and preprocessor.geometry:
        warnings += list_frame_warnings(burst.frames, results, preprocessor.geometry, references)
    yield from (CheckResult("warning", component, warning) for warning in warnings)
    is_recorded = config.cameras[modality].kind in ("folder", "video")
    if modality is Modality.EAR and config.recognition.relief_check and not is_recorded:
        yield from _check_lamps(config, state_directory, results)


def _check_lamps(
    config: Config, state_directory: Path, results: Sequence[Sample | Rejection]
) -> Iterator[CheckResult]:
    outlines = [result.outlines["ear"] for result in results if isinstance(result, Sample)]
    if not outlines:  # the lamps are aimed at the ear's position, so the background does not measure them
        yield CheckResult("warning", "ear lamps", "not measured; check again with an ear in position")
        return
    try:
        with open_cameras(config, state_directory, is_reserved=True) as cameras:
            frames = {lamp: cameras.capture_lamp_frames(Modality.EAR, lamp) for lamp in _SIDE_LAMPS}
    except EarisError as error:
        yield CheckResult("FAILED", "ear lamps", str(error))
        return
    for lamp in _SIDE_LAMPS:
        is_correct, detail = describe_lamp(frames[lamp], outlines[-1])
        yield CheckResult("ok" if is_correct else "warning", lamp, detail)
