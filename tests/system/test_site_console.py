"""The real console's process, at one of a site's two real services."""

import subprocess
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

import httpx2

from device.service.control_socket import ConsoleCodeRequest, fetch_response
from tests.console.support import Operator, get_text
from tests.support import wait_until
from tests.system.site import Site
from tests.system.support import DEVICE
from trainer.console_demo.door import find_free_port


@contextmanager
def open_console(door):
    """Restart the door with a console, and yield its owner."""

    def is_responding():
        with suppress(httpx2.TransportError):
            return client.get("/claim").is_success
        return False

    port = find_free_port()
    with TemporaryDirectory(prefix="earis-") as directory:  # pytest's paths are too long for a socket
        table = f'[console]\naddress = "127.0.0.1"\nport = {port}\ntls = false\nsocket = "{directory}/socket"'
        door.set_site_table([door.link.server], table)
        door.stop_service()
        door.start_process()
        command = [*DEVICE, "console", "serve", door.config_option, f"--certificate-directory={directory}"]
        options = {"follow_redirects": True, "trust_env": False, "timeout": 60}
        with (
            subprocess.Popen(command) as process,
            httpx2.Client(base_url=f"http://127.0.0.1:{port}", **options) as client,
        ):
            try:
                wait_until(is_responding)
                owner = Operator(client)
                code = fetch_response(door.device.state_directory, ConsoleCodeRequest(), str)
                assert owner.claim_console(code).status_code == 200
                yield owner
            finally:
                process.terminate()


def test_console_of_one_door_manages_the_site(tmp_path, eyes):
    with Site(tmp_path, eyes) as site:
        front, back = site.start_doors("front", "back")
        with open_console(front) as owner:
            site.wait_until_in_step()
            assert "Server Connected back up to date" in get_text(owner.get("/"))

            def expect_confirmation(path, **fields):
                response = owner.submit_form(path, **fields)
                assert "confirmed by back." in get_text(response).lower()  # or, after 2 s, "not yet"
                site.wait_until_in_step()
                return response

            expect_confirmation("/hours/add-group", group="staff", periods="always")
            path = expect_confirmation("/people/new", name="Ada", card="0:1", group="staff").url.path
            expect_confirmation("/hours/limit-doors", group="staff", doors="back")
            assert [door.present_card(1) for door in site.doors] == ["denied: other_door", "granted: card"]
            wait_until(lambda: "granted back Ada card" in get_text(owner.get("/log?door=back")))

            expect_confirmation("/door/site-lockdown", is_active="true")
            assert back.present_card(1) == "denied: lockdown"
            expect_confirmation("/door/site-lockdown", is_active="false")

            back.link.cut_link()
            assert "Not yet confirmed by back." in get_text(owner.submit_form(f"{path}/suspend"))
            assert "back 1 change behind" in get_text(owner.get("/"))
            back.link.restore_link()
            wait_until(lambda: "back up to date" in get_text(owner.get("/door/status")))
            assert back.present_card(1) == "denied: suspended"
        assert "Traceback" not in front.read_journal()
