"""What the console remembers of each browser. A cookie that it does not know never reaches the service."""

import hmac
import secrets
import shutil
import tempfile
import threading
from dataclasses import dataclass, field
from typing import BinaryIO, Literal, NamedTuple

from device.console.views import Session

MAX_BROWSER_COUNT = 200
PREVIEW_SECONDS = 1800

type BannerKind = Literal["success", "warning", "error", "code"]


class Banner(NamedTuple):
    kind: BannerKind
    text: str


class PendingImport:
    """A copy of a spreadsheet, between its preview and its import. It holds names, so it expires."""

    def __init__(self, upload: BinaryIO, digest: str) -> None:
        self.digest, self.file = digest, create_temporary_file()
        upload.seek(0)
        shutil.copyfileobj(upload, self.file)
        self.expiry_timer = threading.Timer(PREVIEW_SECONDS, self.file.close)
        self.expiry_timer.daemon = True
        self.expiry_timer.start()


@dataclass
class Browser:
    session: Session
    banners: list[Banner] = field(default_factory=list)  # for the next page
    pending_import: PendingImport | None = None

    def replace_import(self, pending_import: PendingImport | None) -> None:
        previous, self.pending_import = self.pending_import, pending_import
        if previous:
            previous.expiry_timer.cancel()
            previous.file.close()


class Browsers:
    def __init__(self) -> None:
        self._secret = secrets.token_bytes()
        self._browsers: dict[str, Browser] = {}  # by token, oldest first
        self._lock = threading.RLock()

    def find_browser(self, token: str) -> Browser | None:
        return self._browsers.get(token)

    def add_browser(self, session: Session) -> None:
        with self._lock:
            self._browsers[session.token] = Browser(session)
            if len(self._browsers) > MAX_BROWSER_COUNT:
                self.remove_browser(next(iter(self._browsers)))

    def remove_browser(self, token: str) -> None:
        with self._lock:
            if browser := self._browsers.pop(token, None):
                browser.replace_import(None)

    def compute_csrf_token(self, cookie: str) -> str:
        """A signed double-submit token. A signed-out browser has a random cookie for this."""
        return hmac.new(self._secret, cookie.encode(), "sha256").hexdigest()


def create_temporary_file() -> BinaryIO:
    return tempfile.SpooledTemporaryFile(2**20)  # type: ignore[return-value]  # typeshed lacks the base class
