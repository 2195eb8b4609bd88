"""The Log page."""

from starlette.responses import Response

from device.console import requests
from device.console.exchange import Endpoint, Exchange, convert_values
from device.console.requests import RefusalError
from device.domain.log_entry import EVENT_CATEGORIES


def show_log(exchange: Exchange) -> Response:
    view, page_index = None, 0
    try:
        values = {
            "conditions": _parse_filter(exchange),
            "page_index": exchange.http.query_params.get("page_index", ""),
        }
        request = convert_values(values, requests.SearchLog)
        view, page_index = exchange.send_request(request), request.page_index
    except RefusalError as error:
        if error.kind != "invalid":
            raise
        exchange.error = str(error)  # the filters stay on the page, to be corrected
    return exchange.render_template("log", view=view, page_index=page_index, events=sorted(EVENT_CATEGORIES))


def download_log(exchange: Exchange) -> Response:
    return exchange.send_download(requests.ExportLog(_parse_filter(exchange)), "log.csv", "text/csv")


def _parse_filter(exchange: Exchange) -> requests.LogFilter:
    return convert_values(exchange.http.query_params, requests.LogFilter)


ENDPOINTS = [Endpoint("/log", show_log, "viewer"), Endpoint("/log.csv", download_log, "viewer")]
