"""The Door page."""

from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange
from device.domain.events import AccessMode

_CAMERA_REMEDY = "Check the camera's cable and its table in the config. The door retries by itself."
_DISK_REMEDY = "Run the checks on the System page. The card may be full, read-only or damaged."
_BUTTON_REMEDY = "Check the button and its wiring."
_REMEDIES = {  # by alarm, or by the component that has a fault
    "forced": "The door opened while it was locked. See who is there; it ends once the door has been shut.",
    "held_open": "The door has stayed open. Shut it, or hold it open on purpose.",
    "tamper": "The enclosure is open, so every credential is denied. Inspect it, and close it.",
    "camera": _CAMERA_REMEDY,
    "ear camera": _CAMERA_REMEDY,
    "camera image": "Clean the cover glass, and check the light on the Camera page.",
    "recognition": "Run the checks on the System page. If a new model is the cause, roll it back there.",
    "references": "The checks on the System page name the person. Enrol them again.",
    "roster": _DISK_REMEDY,
    "audit log": _DISK_REMEDY,
    "door files": _DISK_REMEDY,
    "button": _BUTTON_REMEDY,
    "exit_button": _BUTTON_REMEDY,
    "card reader": "Check the reader's power, and its D0 and D1 wires.",
    "card": "Give the person a card that fits the panel's card_bits.",
    "mqtt": "Check the broker, the network and [mqtt] in the config. The door works without it.",
    "osdp": "Check the RS-485 wiring, the panel and [osdp] in the config.",
    "site": "Check the network, the site's server and [site] in the config. The door works without them.",
}
_MODE_MESSAGES: dict[AccessMode, str] = {
    "normal": "The door is back to normal.",
    "open": "The door is held open.",
    "lockdown": "The door is in lockdown.",
}


def show_door(exchange: Exchange) -> Response:
    return exchange.render_template(
        "door", door=exchange.send_request(requests.GetDoor()), remedies=_REMEDIES
    )


def show_status(exchange: Exchange) -> Response:
    return exchange.render_template(
        "door_status", door=exchange.send_request(requests.GetDoor()), remedies=_REMEDIES
    )


def unlock_door(exchange: Exchange) -> Response:
    exchange.send_request(requests.Unlock())
    return exchange.redirect_to("/")


def set_mode(exchange: Exchange) -> Response:
    request = exchange.parse_form(requests.SetMode)
    exchange.add_warnings(exchange.send_request(request))
    return exchange.redirect_to("/", _MODE_MESSAGES[request.mode])


def set_site_lockdown(exchange: Exchange) -> Response:
    return exchange.redirect_to("/", exchange.send_request(exchange.parse_form(requests.SetSiteLockdown)))


def clear_lockout(exchange: Exchange) -> Response:
    exchange.send_request(requests.ClearLockout())
    return exchange.redirect_to("/", "The lockout is cleared.")


ENDPOINTS = [
    Endpoint("/", show_door, "viewer"),
    Endpoint("/door/status", show_status, "viewer", is_polled=True),
    Endpoint("/door/unlock", unlock_door, "manager", show_door, is_destructive=True),
    Endpoint("/door/mode", set_mode, "manager", show_door, is_destructive=True),
    Endpoint("/door/site-lockdown", set_site_lockdown, "manager", show_door, is_destructive=True),
    Endpoint("/door/clear-lockout", clear_lockout, "manager", show_door),
]
