"""The Camera page."""

import msgspec
from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange, convert_values
from device.console.views import CameraSettings


def show_camera(exchange: Exchange) -> Response:
    cameras = exchange.send_request(requests.ListCameras())
    modality = exchange.get_field("modality") or exchange.http.query_params.get("modality")
    camera = next((each for each in cameras if each.modality == modality), cameras[0])
    return exchange.render_template("camera", cameras=cameras, camera=camera)


def send_frame(exchange: Exchange) -> Response:
    frame = exchange.send_request(convert_values(exchange.http.path_params, requests.GetFrame))
    return Response(msgspec.json.encode(frame), media_type="application/json")


def try_settings(exchange: Exchange) -> Response:
    values = {name: exchange.get_field(name) for name in CameraSettings.__struct_fields__}
    request = exchange.parse_form(
        requests.TrySettings, values=None if exchange.get_field("reset") else values
    )
    exchange.send_request(request)
    return exchange.redirect_to(
        f"/camera?modality={request.modality}{'&setup=1' * bool(exchange.get_field('setup'))}"
    )


ENDPOINTS = [
    Endpoint("/camera", show_camera, "manager"),
    Endpoint("/camera", try_settings, "manager", show_camera),
    Endpoint("/camera/{modality}/frame", send_frame, "manager", is_polled=True),
]
