"""A site of real services around real NATS servers, and the view of someone who controls the server."""

import asyncio
import json
from contextlib import ExitStack

from device.site.cipher import SiteCipher
from device.site.identity import read_identity
from device.site.server.connection import open_client
from device.site.server.login import create_login, read_server_file
from device.site.streams import get_membership_bucket, get_site_streams
from device.storage.roster import Roster
from tests.support import DeviceCli, wait_until
from tests.system.door import RunningDoor
from tests.system.nats_server import LinkProxy, NatsCluster

DOOR_TABLES = "[card_reader]\nd0 = 20\nd1 = 21\n[lockout]\nfailures = 1000\n[access]\ntrust_clock = true\n"


class SiteDoor(RunningDoor):
    def __init__(self, directory, eyes):
        self.name, self.device = directory.name, DeviceCli(directory)
        super().__init__(directory, eyes)
        self.config_option = f"--config={directory / 'door.toml'}"
        self.link = None
        self.write_config(DOOR_TABLES)

    def run_site_command(self, *arguments):
        return self.device.run_command("site", *arguments, self.device.passphrase_option, self.config_option)

    def set_site_table(self, servers, extra=""):
        self.write_config(f"{DOOR_TABLES}[site]\nservers = {json.dumps(servers)}\n{extra}")

    def open_roster(self):
        return Roster(self.device.state_directory, create=False)

    def read_report(self):
        output = self.device.run_command("site", "status", "--json").stdout
        return json.loads(output) if output else None

    def is_in_step(self, doors):
        report = self.read_report()
        if not report or report["connection_fault"] or report["queued_count"] or report["pending_count"]:
            return False
        confirmed_names = {each["name"] for each in report["doors"] if each["is_confirmed"]}
        return confirmed_names >= {each.name for each in doors} - {self.name}

    def read_log(self, *options):
        return [json.loads(line) for line in self.device("log", "--json", *options).splitlines()]

    def present_card(self, number):
        """Return the journal's line for the decision."""

        def list_decisions():
            return [
                line for line in self.read_journal().splitlines() if line.startswith(("granted", "denied"))
            ]

        count, bits = len(list_decisions()), f"{number:024b}"
        frame = f"{bits[:12].count('1') % 2}{bits}{1 - bits[12:].count('1') % 2}\n"
        with (self._directory / "pins/wiegand").open("a") as file:
            file.write(frame)
        return wait_until(lambda: list_decisions()[count:])[0]


class Site(ExitStack):
    """With one server, each door reaches it over its own link, which can be cut."""

    def __init__(self, directory, eyes, node_count=1):
        super().__init__()
        self.directory, self._eyes, self.doors = directory, eyes, []
        self.cluster = self.enter_context(NatsCluster(directory / "server", node_count))
        self.invitation_path = directory / "site.invitation"

    def create_door(self, name):
        door = SiteDoor(self.directory / name, self._eyes)
        self.callback(door.stop_service, "kill")
        return door

    def add_door(self, door, site_settings=""):
        if self.doors:
            assert self.doors[0].run_site_command("invite", self.invitation_path).exit_code == 0
            result = door.run_site_command("join", door.name, self.invitation_path)
        else:
            result = door.run_site_command("create", door.name, "--server-file", self.cluster.server_file)
        assert result.exit_code == 0, result.stderr
        if len(self.cluster.nodes) == 1:
            door.link = self.enter_context(LinkProxy(self.cluster.servers[0]))
            door.set_site_table([door.link.server], site_settings)
        self.doors.append(door)
        return door

    def start_doors(self, *names, site_settings=""):
        doors = [self.add_door(self.create_door(name), site_settings) for name in names]
        for door in doors:
            door.start_process()
        self.wait_until_in_step()
        return doors

    def wait_until_in_step(self, doors=None):
        doors = doors or self.doors
        wait_until(lambda: all(door.is_in_step(doors) for door in doors))

    def read_cipher(self, door):
        with door.open_roster() as roster:
            return SiteCipher(read_identity(roster).open_membership().site_key)

    def use_server(self, function):
        """Return `await function(streams)`, by name. The site key is used only to find the streams."""

        async def run_function():
            login = create_login(read_server_file(self.cluster.server_file))
            async with open_client(self.cluster.servers, login) as client:
                with self.doors[0].open_roster() as roster:
                    bucket = get_membership_bucket(client, read_identity(roster).verifying_key)
                streams = get_site_streams(client, self.read_cipher(self.doors[0]))
                return await function(streams._asdict() | {"membership": bucket})

        return asyncio.run(run_function())

    def list_records(self, stream_name):
        async def list_records(streams):
            records = []
            while record := await streams[stream_name].read_next_record(
                records[-1].revision + 1 if records else 1
            ):
                records.append(record)
            return records

        return self.use_server(list_records)

    def inject_value(self, stream_name, key, value):
        self.use_server(lambda streams: streams[stream_name].append_value(key, value))
