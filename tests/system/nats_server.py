"""Real nats-server processes on loopback, configured as the installer does, and a link that can be cut."""

import asyncio
import secrets
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import nats.errors

from deploy.site_server_files import CONFIG_NAME, STORE_NAME, write_server_config, write_server_file
from device.site.server.address import parse_address
from device.site.server.connection import open_client
from device.site.server.errors import ServerUnavailableError
from device.site.server.login import create_login, read_server_file
from tests.support import wait_until

NATS_SERVER = shutil.which("nats-server") or "/usr/sbin/nats-server"


def find_free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class NatsProcess:
    """A nats-server that runs the config in `directory`."""

    def __init__(self, directory, port, options=()):
        self.directory = directory
        self.server = f"127.0.0.1:{port}"
        self.process = None
        self._options = ["--config", directory / CONFIG_NAME, "--addr=127.0.0.1", f"--port={port}", *options]

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def start_process(self):
        """Return once it listens."""
        if self.is_running:
            return
        with (self.directory / "log").open("w") as log:
            self.process = subprocess.Popen([NATS_SERVER, *self._options], stderr=log)
        wait_until(lambda: "Server is ready" in self.read_log() or not self.is_running)
        assert self.is_running, self.read_log()

    def kill_server(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def read_log(self):
        return (self.directory / "log").read_text()


class NatsNode(NatsProcess):
    def __init__(self, cluster, directory, port, options):
        super().__init__(directory, port, options)
        self.store_directory = directory / STORE_NAME
        self._cluster = cluster

    def start_server(self):
        """Return once JetStream is ready, or once it listens if most nodes are down."""
        self.start_process()
        self._cluster.wait_for_jetstream([self])

    def wipe_store(self):
        """Kill the server if it runs, and delete its streams. The revocations are kept."""
        self.kill_server()
        shutil.rmtree(self.store_directory)


class NatsCluster:
    """As a context manager, it starts all nodes and finally kills them."""

    def __init__(self, directory, node_count=1):
        seed, ports = secrets.token_bytes(32), find_free_ports(2 * node_count)
        routes = [f"nats://127.0.0.1:{port}" for port in ports[node_count:]]
        self.nodes = []
        for index, route in enumerate(routes):
            node_directory = directory.absolute() / f"node-{index}"
            node_directory.mkdir(parents=True)
            write_server_config(node_directory, node_directory, seed)
            options = [f"--name=node-{index}"]
            if node_count > 1:
                options += ["--cluster_name=test", f"--cluster={route}", f"--routes={','.join(routes)}"]
            self.nodes.append(NatsNode(self, node_directory, ports[index], options))
        self.servers = tuple(node.server for node in self.nodes)
        self.server_file = directory / "server.toml"
        write_server_file(self.server_file, self.servers, seed)
        self._login = create_login(read_server_file(self.server_file))

    def __enter__(self):
        try:
            self.start_server()
        except BaseException:
            self.kill_server()
            raise
        return self

    def __exit__(self, *exception):
        self.kill_server()

    def start_server(self):
        for node in self.nodes:
            node.start_process()
        self.wait_for_jetstream(self.nodes)

    def kill_server(self):
        for node in self.nodes:
            node.kill_server()

    def wipe_store(self):
        self.kill_server()
        for node in self.nodes:
            node.wipe_store()

    def wait_for_jetstream(self, nodes):
        if 2 * sum(node.is_running for node in self.nodes) <= len(self.nodes):
            return
        with ThreadPoolExecutor(1) as executor:  # the caller may be in an event loop
            for node in nodes:
                wait_until(lambda node=node: executor.submit(asyncio.run, self._is_ready(node)).result())

    async def _is_ready(self, node):
        with suppress(ServerUnavailableError, nats.errors.Error, TimeoutError):
            async with open_client([node.server], self._login) as client:
                jetstream = client.jetstream(timeout=1)
                await jetstream.account_info()
                if len(self.nodes) > 1 and all(node.is_running for node in self.nodes):
                    # A new leader cannot place a replicated stream until every peer has reported to it.
                    await jetstream.add_stream(name="readiness", num_replicas=len(self.nodes))
                    await jetstream.delete_stream("readiness")
                return True
        return False


class LinkProxy:
    """A TCP relay to the server `target`. While cut it delivers nothing, not even a close, like a dead link.

    Connections that are still open when it is restored continue, as they would by retransmission.
    """

    def __init__(self, target):
        self._target = parse_address(target)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.server = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._link_up = threading.Event()
        self._link_up.set()
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def cut_link(self):
        self._link_up.clear()

    def restore_link(self):
        self._link_up.set()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)  # ends a blocked accept
        self._listener.close()
        self.restore_link()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay_connection, args=[client], daemon=True).start()

    def _relay_connection(self, client):
        self._link_up.wait()
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            replies = threading.Thread(target=self._copy_bytes, args=[server, client], daemon=True)
            replies.start()
            self._copy_bytes(client, server)
            replies.join()

    def _copy_bytes(self, source, destination):
        with suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while chunk := source.recv(2**16):
                self._link_up.wait()
                destination.sendall(chunk)
        self._link_up.wait()
        with suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)
