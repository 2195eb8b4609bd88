"""A real Mosquitto on loopback, and a subscriber in the role of Home Assistant."""

import getpass
import json
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from tests.support import wait_until
from tests.system.support import CHECKOUT, TIMEOUT_SECONDS, run_command

MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
DOOR_USER, HOME_ASSISTANT_USER, SUBSCRIBER_USER = "earis", "homeassistant", "subscriber"
PASSWORD = "correct hörse"


def read_documented_access_list():
    return re.search(r"```text\n(user earis\n.*?)```", (CHECKOUT / "docs/mqtt.md").read_text(), re.DOTALL)[1]


def make_certificate(directory, name="localhost"):
    directory.mkdir(exist_ok=True)
    run_command(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"),
        *("-keyout", directory / "broker.key", "-out", directory / "broker.crt"),
    )
    return directory / "broker.crt"


class Broker:
    """Takes a password over TLS, applies the documented access list, and keeps sessions across a restart."""

    def __init__(self, directory):
        with socket.create_server(("127.0.0.1", 0)) as free_socket:
            self.port = free_socket.getsockname()[1]
        self.certificate = make_certificate(directory)
        self.socket_path = directory / "socket"
        self._directory = directory
        (directory / "passwords").touch(0o600)
        for user in (DOOR_USER, HOME_ASSISTANT_USER, SUBSCRIBER_USER):
            run_command("mosquitto_passwd", "-b", directory / "passwords", user, PASSWORD)
        self._write_access_list(())

    def start_server(self, settings=None):
        """`settings` are lines of mosquitto.conf, and replace the access list."""
        directory = self._directory
        (directory / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npassword_file {directory}/passwords\n"
            f"{settings or f'acl_file {directory}/access_list'}\n"
            f"persistence true\npersistence_location {directory}/\nset_tcp_nodelay true\n"
            f"listener 0 {self.socket_path}\n"
            f"listener {self.port} 127.0.0.1\ncertfile {self.certificate}\nkeyfile {directory}/broker.key\n"
        )
        with (directory / "log").open("a") as log:
            self.process = subprocess.Popen([MOSQUITTO, "-c", directory / "mosquitto.conf"], stderr=log)
        wait_until(self._is_listening)

    def restart_server(self, settings=None):
        self.stop_server()
        self.start_server(settings)

    def read_log(self):
        return (self._directory / "log").read_text()

    def set_denied_topics(self, *topics):
        """Deny the door these topics, and no others, without closing its connection."""
        reload_count = self.read_log().count("Reloading config")
        self._write_access_list(topics)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.read_log().count("Reloading config") > reload_count)

    def restart_with_subscriptions_denied(self):
        """An `acl_file` never refuses a SUBSCRIBE packet; the dynamic security plugin does."""
        [plugin] = Path("/usr/lib").glob("*/mosquitto_dynamic_security.so")
        rules = [("subscribePattern", "#"), ("publishClientSend", "$CONTROL/#")]
        acls = [{"acltype": kind, "topic": topic, "allow": True} for kind, topic in rules]
        security = {
            "defaultACLAccess": {"publishClientSend": True, "publishClientReceive": True, "subscribe": False},
            "clients": [
                {"username": DOOR_USER},
                {"username": SUBSCRIBER_USER, "roles": [{"rolename": "administrator"}]},
            ],
            "roles": [{"rolename": "administrator", "acls": acls}],
        }
        (self._directory / "security.json").write_text(json.dumps(security))
        self.restart_server(f"plugin {plugin}\nplugin_opt_config_file {self._directory}/security.json")

    def kill_server(self):
        self.process.kill()
        self.process.wait()

    def stop_server(self):
        self.process.terminate()
        self.process.wait(TIMEOUT_SECONDS)

    def format_config_table(self, **changes):
        """The door's `[mqtt]` for this broker."""
        keys = {
            "host": "localhost",
            "port": self.port,
            "door_id": "front",
            "ca_file": str(self.certificate),
            "username": DOOR_USER,
            "password": PASSWORD,
        }
        lines = [f"{key} = {json.dumps(value)}" for key, value in (keys | changes).items()]
        return "\n".join(["[mqtt]", *lines, ""])

    def _write_access_list(self, denied_topics):
        denials = "".join(f"topic deny {topic}\n" for topic in denied_topics)
        rules = read_documented_access_list().replace("user earis\n", f"user earis\n{denials}")
        (self._directory / "access_list").write_text(f"{rules}\nuser {SUBSCRIBER_USER}\ntopic readwrite #\n")

    def _is_listening(self):
        assert self.process.poll() is None, "Mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Subscriber:
    """Receives every message, even those sent while it is reconnecting."""

    def __init__(self, broker):
        self.received = []
        self._client = Client(CallbackAPIVersion.VERSION2, "listener", protocol=MQTTv5)
        self._client.on_message = lambda _, __, message: self.received.append(
            (message.topic, message.payload)
        )
        self._client.username_pw_set(SUBSCRIBER_USER, PASSWORD)
        self._client.tls_set(str(broker.certificate))
        self._client.reconnect_delay_set(1, 1)
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = 3600
        self._client.connect("localhost", broker.port, clean_start=False, properties=properties)
        # Without noLocal, each message that a test sends would be queued for this client too.
        self._client.subscribe("#", options=SubscribeOptions(qos=1, noLocal=True))
        self._client.loop_start()
        self.publish_message("listener", "subscribed")

    def publish_message(self, topic, payload, retain=False):
        wait_until(self._client.is_connected)
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(TIMEOUT_SECONDS)

    def publish_flood(self, topic, payload, message_count):
        for _ in range(message_count):
            self._client.publish(topic, payload)

    def allow_subscriptions(self):
        """Undo `Broker.restart_with_subscriptions_denied`, without closing any connection."""
        command = {"command": "setDefaultACLAccess", "acls": [{"acltype": "subscribe", "allow": True}]}
        self.publish_message("$CONTROL/dynamic-security/v1", json.dumps({"commands": [command]}))

    def list_payloads(self, topic):
        return [
            payload.decode() for received_topic, payload in list(self.received) if received_topic == topic
        ]

    def wait_for_payload(self, topic, payload):
        wait_until(lambda: self.list_payloads(topic)[-1:] == [payload])

    def list_events(self, suffix):
        return [json.loads(payload) for payload in self.list_payloads(f"earis/front/{suffix}")]

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
