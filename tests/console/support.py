"""Using the console over HTTP, as a browser would."""

import html
import re
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from device.storage.roster import Roster
from trainer.console_demo.door import SimulatedDoor, find_free_port

PASSWORD = "a long test password"
HOSTILE_NAME = """=1+1 <img src=x onerror=alert(1)> "q" & 'a' `b` {{ 7*7 }}"""


@contextmanager
def create_door(console_lines, **options):
    with TemporaryDirectory(prefix="earis-") as directory:  # pytest's paths are too long for a socket
        door = SimulatedDoor(Path(directory), find_free_port(), console_lines, **options)
        Roster(door.state_directory).close()
        yield door


def open_roster(door):
    return Roster(door.state_directory, create=False)


def get_text(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


class Operator:
    """Wraps an HTTP client that follows redirects and keeps cookies."""

    def __init__(self, client):
        self.client, self.get = client, client.get

    def read_csrf_token(self):
        return re.search(r'name="csrf_token" value="(\w+)"', self.get("/claim").text)[1]

    def post_form(self, path, file=None, **fields):
        fields = {"csrf_token": self.read_csrf_token(), "confirmed": "yes"} | fields
        return self.client.post(path, data=fields, files=None if file is None else {"file": ("upload", file)})

    def submit_form(self, path, file=None, **fields):
        """Post a form that must be accepted."""
        response = self.post_form(path, file, **fields)
        assert response.status_code == 200, get_text(response)
        return response

    def claim_console(self, code, name="owner", password=PASSWORD):
        return self.post_form("/claim", code=code, name=name, password=password, repeated_password=password)

    def sign_in(self, name, password=PASSWORD):
        return self.post_form("/sign-in", name=name, password=password)

    def is_signed_in(self):
        return self.get("/account").url.path == "/account"
