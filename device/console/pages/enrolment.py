"""The Enrolment pages: choosing the person, their consent, and the live progress."""

from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange
from device.console.pages.people import get_person_id, parse_people_query
from device.console.requests import RefusalError


def show_candidates(exchange: Exchange) -> Response:
    request = parse_people_query(exchange)
    return exchange.render_template("enrol", view=exchange.send_request(request), request=request)


def add_candidate(exchange: Exchange) -> Response:
    outcome = exchange.send_request(requests.SavePerson(None, {"name": exchange.get_field("name")}))
    return exchange.redirect_to(f"/enrol/{outcome.person_id}")


def show_consent(exchange: Exchange) -> Response:
    return exchange.render_template(
        "enrol_consent", view=exchange.send_request(requests.GetEnrolment(get_person_id(exchange)))
    )


def start_enrolment(exchange: Exchange) -> Response:
    if not exchange.get_field("is_present"):
        raise RefusalError("invalid", "confirm that the person is at the door, and agrees")
    request = exchange.parse_form(requests.StartEnrolment, person_id=get_person_id(exchange))
    number = exchange.send_request(request)
    return exchange.redirect_to(f"/enrol/{get_person_id(exchange)}/{number}")


def show_capture(exchange: Exchange) -> Response:
    return _render_capture(exchange, "enrol_capture")


def show_progress(exchange: Exchange) -> Response:
    return _render_capture(exchange, "enrol_progress")


def stop_enrolment(exchange: Exchange) -> Response:
    exchange.send_request(requests.StopEnrolment(exchange.http.path_params["number"]))
    return exchange.redirect_to(f"/enrol/{get_person_id(exchange)}", "The enrolment is stopped.")


def _render_capture(exchange: Exchange, template_name: str) -> Response:
    request = requests.GetEnrolment(get_person_id(exchange), exchange.http.path_params["number"])
    return exchange.render_template(template_name, view=exchange.send_request(request), number=request.number)


_PERSON = "/enrol/{person_id}"
ENDPOINTS = [
    Endpoint("/enrol", show_candidates, "manager"),
    Endpoint("/enrol", add_candidate, "manager", show_candidates),
    Endpoint(_PERSON, show_consent, "manager"),
    Endpoint(_PERSON, start_enrolment, "manager", show_consent),
    Endpoint(f"{_PERSON}/{{number:int}}/stop", stop_enrolment, "manager", show_consent),
    Endpoint(f"{_PERSON}/{{number:int}}", show_capture, "manager"),
    Endpoint(f"{_PERSON}/{{number:int}}/progress", show_progress, "manager", is_polled=True),
]
