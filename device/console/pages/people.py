"""The People pages: the list, and one person."""

import msgspec
from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange, convert_values
from device.console.requests import PERSON_TEXT_FIELDS, RefusalError
from device.domain.duration import format_duration, parse_duration
from device.domain.time import get_utc_time
from device.formatting import format_card


def show_people(exchange: Exchange) -> Response:
    request = parse_people_query(exchange)
    return exchange.render_template("people", view=exchange.send_request(request), request=request)


def parse_people_query(exchange: Exchange) -> requests.ListPeople:
    query = exchange.http.query_params
    return convert_values(
        {key: query.get(key, "") for key in requests.ListPeople.__struct_fields__}, requests.ListPeople
    )


def show_person(exchange: Exchange) -> Response:
    view = exchange.send_request(requests.GetPerson(_find_person_id(exchange)))
    return exchange.render_template("person", view=view, now=get_utc_time())


def save_person(exchange: Exchange) -> Response:
    """Send only the fields that were edited: the others may have been changed by someone else meanwhile."""
    texts = {name: exchange.get_field(name) for name in (*PERSON_TEXT_FIELDS, "administrator")}
    edited = {name: text for name, text in texts.items() if text != exchange.get_field(f"shown_{name}")}
    values = {name: text if name in PERSON_TEXT_FIELDS else bool(text) for name, text in edited.items()}
    outcome = exchange.send_request(requests.SavePerson(_find_person_id(exchange), values))
    exchange.add_warnings(outcome)
    verb = "Saved" if _find_person_id(exchange) else "Added"
    return exchange.redirect_to(f"/people/{outcome.person_id}", f"{verb} {outcome.summary}.")


def suspend_person(exchange: Exchange) -> Response:
    outcome = exchange.send_request(requests.SavePerson(get_person_id(exchange), {"suspended": True}))
    return _redirect_to_person(exchange, f"{outcome.summary} is suspended.")


def resume_person(exchange: Exchange) -> Response:
    outcome = exchange.send_request(requests.SavePerson(get_person_id(exchange), {"suspended": False}))
    if outcome.is_suspended:
        exchange.add_warnings(outcome)
        return _redirect_to_person(exchange)
    return _redirect_to_person(exchange, f"{outcome.summary} is no longer suspended.")


def erase_person(exchange: Exchange) -> Response:
    exchange.send_request(requests.ErasePerson(get_person_id(exchange)))
    return exchange.redirect_to(
        "/people", "The person is erased, with their biometrics and their name in the log."
    )


def combine_people(exchange: Exchange) -> Response:
    request = exchange.parse_form(requests.CombinePeople, person_id=get_person_id(exchange))
    outcome = exchange.send_request(request)  # its id may be that of either record
    return exchange.redirect_to(f"/people/{outcome.person_id}", f"{outcome.summary} now has one record.")


def separate_person(exchange: Exchange) -> Response:
    request = requests.SeparatePerson(get_person_id(exchange), exchange.get_field("shown_ids").split(","))
    return _redirect_to_person(exchange, f"{exchange.send_request(request).summary} is nobody's duplicate.")


def send_unknown_card(exchange: Exchange) -> Response:
    card, age_seconds = exchange.send_request(requests.GetUnknownCard())
    content = {"card": format_card(card), "age": format_duration(age_seconds)}
    return Response(msgspec.json.encode(content), media_type="application/json")


def issue_guest_code(exchange: Exchange) -> Response:
    try:
        duration_seconds = parse_duration(exchange.get_field("duration"))
    except ValueError as error:
        raise RefusalError("invalid", str(error)) from None
    exchange.add_banner(
        "code",
        exchange.send_request(requests.IssueGuestCode(get_person_id(exchange), duration_seconds)).summary,
    )
    if not exchange.send_request(requests.GetDoor()).state.is_clock_trusted:
        exchange.add_banner("warning", "The door refuses every code until its clock is synchronised.")
    return _redirect_to_person(exchange)


def revoke_guest_code(exchange: Exchange) -> Response:
    exchange.send_request(requests.RevokeGuestCode(get_person_id(exchange)))
    return _redirect_to_person(exchange, "The guest code no longer works.")


def show_report(exchange: Exchange) -> Response:
    return exchange.render_template(
        "report", view=exchange.send_request(requests.GetReport(get_person_id(exchange)))
    )


def download_report(exchange: Exchange) -> Response:
    return exchange.send_download(
        requests.ExportReport(get_person_id(exchange)), "report.json", "application/json"
    )


def download_people(exchange: Exchange) -> Response:
    return exchange.send_download(requests.ExportPeople(), "people.csv", "text/csv")


def get_person_id(exchange: Exchange) -> str:
    return str(exchange.http.path_params["person_id"])


def _find_person_id(exchange: Exchange) -> str | None:
    return exchange.http.path_params.get("person_id")


def _redirect_to_person(exchange: Exchange, message: str | None = None) -> Response:
    return exchange.redirect_to(f"/people/{get_person_id(exchange)}", message)


_PERSON = "/people/{person_id}"
ENDPOINTS = [
    Endpoint("/people", show_people, "viewer"),
    Endpoint("/people.csv", download_people, "viewer"),
    Endpoint("/people/new", show_person, "manager"),
    Endpoint("/people/new", save_person, "manager", show_person),
    Endpoint("/people/unknown-card", send_unknown_card, "manager", is_polled=True),
    Endpoint(_PERSON, show_person, "viewer"),
    Endpoint(_PERSON, save_person, "manager", show_person),
    Endpoint(f"{_PERSON}/suspend", suspend_person, "manager", show_person, is_destructive=True),
    Endpoint(f"{_PERSON}/resume", resume_person, "manager", show_person),
    Endpoint(f"{_PERSON}/erase", erase_person, "manager", show_person, is_destructive=True),
    Endpoint(f"{_PERSON}/combine", combine_people, "manager", show_person, is_destructive=True),
    Endpoint(f"{_PERSON}/separate", separate_person, "manager", show_person, is_destructive=True),
    Endpoint(f"{_PERSON}/guest-code", issue_guest_code, "manager", show_person),
    Endpoint(f"{_PERSON}/revoke-code", revoke_guest_code, "manager", show_person, is_destructive=True),
    Endpoint(f"{_PERSON}/report", show_report, "viewer"),
    Endpoint(f"{_PERSON}/report.json", download_report, "viewer"),
]
