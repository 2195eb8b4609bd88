"""One HTTP request and its response. Handlers are synchronous, and run in a few threads."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple
from zoneinfo import ZoneInfo

import jinja2
import msgspec
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request as HttpRequest
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse

from device.console.browsers import Banner, BannerKind, Browser, Browsers, create_temporary_file
from device.console.client import call_service
from device.console.config import ConsoleConfig
from device.console.requests import RefusalError, Request
from device.console.templating import create_environment
from device.console.throttle import Throttle
from device.console.views import Outcome
from device.domain.operator import Role, includes_role
from device.domain.site import Confirmations

_CHUNK_BYTES = 2**16


@dataclass
class Console:
    config: ConsoleConfig
    browsers: Browsers = field(default_factory=Browsers)
    throttle: Throttle = field(default_factory=Throttle)
    environment: jinja2.Environment = field(default_factory=create_environment)
    claim_status: tuple[float, bool] | None = None  # when the service was last asked, and its answer

    @property
    def cookie_name(self) -> str:
        return "__Host-earis" if self.config.tls else "earis"


class Exchange:
    def __init__(self, console: Console, http: HttpRequest) -> None:
        self.console, self.http = console, http
        self.cookie = http.cookies.get(console.cookie_name) or secrets.token_urlsafe()
        self.browser = console.browsers.find_browser(self.cookie)
        self.form = FormData()
        self.error: str | None = None  # why the form was refused
        self._confirmations: list[Confirmations] = []  # of the changes that were replicated

    @property
    def address(self) -> str:
        return self.http.client.host if self.http.client else "unknown"

    def get_browser(self) -> Browser:
        if not self.browser:
            raise RefusalError("signed_out", "sign in first")
        return self.browser

    def has_role(self, role: Role) -> bool:
        return bool(self.browser and includes_role(self.browser.session.role, role))

    def get_field(self, name: str) -> str:
        return value if isinstance(value := self.form.get(name), str) else ""

    def parse_form[Result: msgspec.Struct](self, result_type: type[Result], **values: object) -> Result:
        """Take each field from `values`, or else from the form's field of that name."""
        typed = {name: self.get_field(name) for name in result_type.__struct_fields__}
        return convert_values(typed | values, result_type)

    def get_upload(self) -> BinaryIO:
        if not (isinstance(upload := self.form.get("file"), UploadFile) and upload.filename):
            raise RefusalError("invalid", "choose a file first")
        return upload.file

    def send_request[Body](self, request: Request[Body], file: BinaryIO | None = None) -> Body:
        return call_service(
            self.console.config.socket, self.cookie, request, file, self._confirmations.append
        )

    def add_banner(self, kind: BannerKind, text: str) -> None:
        self.get_browser().banners.append(Banner(kind, text))

    def redirect_to(self, path: str, outcome: Outcome | str | None = None) -> Response:
        """The next page shows `outcome`, and which doors of the site have confirmed it."""
        if outcome:
            outcome = Outcome(outcome) if isinstance(outcome, str) else outcome
            self.add_banner("success", outcome.summary)
            self.add_warnings(outcome)
        for each in self._confirmations:
            self.add_banner("success" if each.is_complete else "warning", each.sentence)
        return RedirectResponse(path, 303)

    def add_warnings(self, outcome: Outcome) -> None:
        if outcome.warnings:
            self.add_banner("warning", "\n".join(outcome.warnings))

    def take_banners(self) -> list[Banner]:
        banners = [Banner("error", self.error)] if self.error else []
        if self.browser:
            banners, self.browser.banners = [*self.browser.banners, *banners], []
        return banners

    def render_template(self, name: str, **values: object) -> Response:
        session = self.browser.session if self.browser else None
        html = self.console.environment.get_template(f"{name}.html").render(
            exchange=self,
            session=session,
            time_zone=ZoneInfo(session.time_zone) if session and session.time_zone else None,
            csrf_token=self.console.browsers.compute_csrf_token(self.cookie),
            query=self.http.query_params,
            **values,
        )
        return HTMLResponse(html)

    def send_download(self, request: Request[Any], file_name: str, media_type: str) -> Response:
        """`file_name` goes into a header, so it is never a user's text."""

        def iter_chunks() -> Iterator[bytes]:
            with file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk

        file = create_temporary_file()
        try:
            if isinstance(outcome := self.send_request(request, file), Outcome):
                self.add_warnings(outcome)
        except BaseException:
            file.close()
            raise
        headers = {
            "Content-Disposition": f'attachment; filename="{file_name}"',
            "Content-Length": str(file.tell()),
        }
        file.seek(0)
        return StreamingResponse(iter_chunks(), headers=headers, media_type=media_type)


type Handler = Callable[[Exchange], Response]


class Endpoint(NamedTuple):
    path: str
    handler: Handler
    min_role: Role | None  # None: it needs no session
    form_page: Handler | None = None  # that shows the form again if it is refused. With one, this is a POST
    is_destructive: bool = False  # the form must have been confirmed
    is_polled: bool = False  # a script asks for it, so it does not count as activity
    max_upload_bytes: int = 0

    @property
    def method(self) -> str:
        return "POST" if self.form_page else "GET"


def convert_values[Result](values: Mapping[str, object], result_type: type[Result]) -> Result:
    """Convert the text of a form or a query. An empty value counts as missing."""
    try:
        return msgspec.convert(
            {key: each for key, each in values.items() if each != ""}, result_type, strict=False
        )
    except msgspec.ValidationError as error:
        [*_, name] = re.findall(r"\w+(?=`)", str(error)) or ["a value"]  # msgspec quotes the field last
        raise RefusalError("invalid", f"{name.replace('_', ' ')}: missing, or not valid") from None
