"""Logins and their revocation, against real nats-server processes."""

import asyncio
import gc
import signal
import warnings
from contextlib import suppress

import msgspec
import nats.errors
import pytest
from nats.js.api import StreamConfig

from deploy.site_server_files import CONFIG_NAME
from device.site.server.authority import Authority
from device.site.server.connection import close_connection, open_client, revoke_logins
from device.site.server.errors import LoginRefusedError, ServerUnavailableError
from device.site.server.login import create_login, read_server_file
from device.site.server.nkeys import encode_user_seed
from tests.support import wait_until
from tests.system.broker import make_certificate
from tests.system.nats_server import LinkProxy, NatsCluster, NatsProcess, find_free_ports
from tests.system.support import TIMEOUT_SECONDS

pytestmark = pytest.mark.filterwarnings("error")  # a leaked socket gives a ResourceWarning


@pytest.fixture(autouse=True, scope="module")
def collect_garbage():
    """What another module has leaked must not fail a test here."""
    with warnings.catch_warnings(action="ignore"):
        gc.collect()


@pytest.fixture
def cluster(tmp_path):
    with NatsCluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def access(cluster):
    return read_server_file(cluster.server_file)


@pytest.fixture
def start_existing_server(tmp_path):
    """Start a server with a hand-written config, and return its port."""
    [port] = find_free_ports(1)
    process = NatsProcess(tmp_path, port)

    def start_server(settings, has_tls=True):
        tls = f'tls {{cert_file: "{make_certificate(tmp_path)}", key_file: "{tmp_path}/broker.key"}}'
        (tmp_path / CONFIG_NAME).write_text(f"{settings}\n{tls if has_tls else ''}\n")
        process.start_process()
        return port

    yield start_server
    process.kill_server()


def read_typed_file(directory, text):
    (directory / "typed.toml").write_text(text)
    return read_server_file(directory / "typed.toml")


def log_in(servers, login):
    """Return the port that accepted the login, having checked that no task or socket is left."""

    async def connect_once():
        try:
            async with open_client(servers, login) as client:
                await client.flush()
                return client.connected_url.port
        finally:
            await asyncio.sleep(0.05)
            assert asyncio.all_tasks() == {asyncio.current_task()}
            gc.collect()

    return asyncio.run(connect_once())


def is_refused(server, login):
    try:
        log_in([server], login)
    except LoginRefusedError:
        return True
    return False


async def wait_until_closed(client):
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not client.is_closed:
            await asyncio.sleep(0.02)


def test_doors_share_streams_and_subjects(access):
    async def use_account():
        async with (
            open_client(access.servers, create_login(access)) as first,
            open_client(access.servers, create_login(access)) as second,
        ):
            writer, reader = first.jetstream(), second.jetstream()
            await writer.add_stream(StreamConfig(name="people", subjects=["people.*"], allow_direct=True))
            await writer.publish("people.1", b"value")
            assert (await reader.get_msg("people", subject="people.1", direct=True)).data == b"value"
            consumer = await reader.subscribe("people.*", ordered_consumer=True)
            assert (await consumer.next_msg(TIMEOUT_SECONDS)).data == b"value"
            assert await reader.delete_msg("people", 1)
            assert await reader.delete_stream("people")

            subscription = await second.subscribe("presence")
            await reader.account_info()  # not `flush`, whose PING overtakes a buffered SUB
            await first.publish("presence", b"online")
            assert (await subscription.next_msg(TIMEOUT_SECONDS)).data == b"online"

    asyncio.run(use_account())


def test_missing_or_foreign_login_is_refused(access):
    foreign_login = create_login(msgspec.structs.replace(access, seed=bytes(32)))
    wrong_key_login = msgspec.structs.replace(create_login(access), user_seed=bytes(32))
    for login in (access.shared_login, foreign_login, wrong_key_login):
        with pytest.raises(LoginRefusedError, match="authorization failed"):
            log_in(access.servers, login)


@pytest.mark.parametrize(
    "change",
    [
        {"ca_certificate": Authority(bytes(32)).sign_ca_certificate()},
        {"ca_certificate": None},
        {"tls_name": "other.internal"},
    ],
    ids=["other CA", "system CAs", "other name"],
)
def test_unverified_server_is_refused(access, change):
    with pytest.raises(ServerUnavailableError, match="certificate is not trusted"):
        log_in(access.servers, msgspec.structs.replace(create_login(access), **change))


def test_plain_text_server_receives_no_credentials(tmp_path, start_existing_server):
    port = start_existing_server("trace: true\nauthorization {user: door, password: secret}", has_tls=False)
    access = read_typed_file(tmp_path, f'servers = ["127.0.0.1:{port}"]\nuser = "door"\npassword = "secret"')
    with pytest.raises(ServerUnavailableError, match="does not offer TLS"):
        log_in(access.servers, create_login(access))
    assert "CONNECT" not in (tmp_path / "log").read_text()


def test_dead_servers_are_skipped_and_named(access, caplog):
    login, [closed_port] = create_login(access), find_free_ports(1)
    with LinkProxy(access.servers[0]) as proxy:
        proxy.cut_link()
        dead_servers = [proxy.server, f"127.0.0.1:{closed_port}"]
        assert f"127.0.0.1:{log_in([*dead_servers, *access.servers], login)}" == access.servers[0]
        with pytest.raises(ServerUnavailableError) as failure:
            log_in(dead_servers, login)
    assert f"{proxy.server}: timeout" in str(failure.value)
    assert f"{closed_port}: connection refused" in str(failure.value)
    assert not caplog.records


@pytest.mark.parametrize("fault", ["cut link", "killed server"])
def test_upload_fails_when_the_connection_is_lost_and_leaves_no_task(cluster, access, caplog, fault):
    async def ignore_message(message):
        pass

    async def upload_samples(proxy):
        async with open_client([proxy.server], create_login(access)) as client:
            await client.subscribe("presence", cb=ignore_message)
            proxy.cut_link() if fault == "cut link" else cluster.kill_server()
            with pytest.raises((OSError, nats.errors.Error)):
                for _ in range(1000):
                    await client.publish("samples", bytes(500_000))
            await wait_until_closed(client)
        await close_connection(client)  # a second close has no effect
        await asyncio.sleep(0.05)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    with LinkProxy(access.servers[0]) as proxy:
        asyncio.run(upload_samples(proxy))
        proxy.restore_link()
        cluster.start_server()
        assert not is_refused(proxy.server, create_login(access))
    assert not caplog.records


def test_reset_connection_with_unsent_data_leaves_no_task_and_no_traceback(cluster, access, caplog):
    async def ignore_message(message):
        pass

    async def publish_after_reset(iteration_count):
        async with open_client(access.servers, create_login(access)) as client:
            await client.subscribe("presence", cb=ignore_message)
            cluster.nodes[0].process.send_signal(signal.SIGSTOP)  # with unread data, its kill sends a reset
            await asyncio.sleep(0.1)
            await client.publish("samples", b"unread")
            await asyncio.sleep(0.02)
            cluster.kill_server()
            for _ in range(iteration_count):
                await asyncio.sleep(0)
            with suppress(nats.errors.Error):
                await client.publish("samples", b"unsent")
            await wait_until_closed(client)
        await asyncio.sleep(0.05)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    for iteration_count in range(6):
        asyncio.run(publish_after_reset(iteration_count))
        cluster.start_server()
    gc.collect()
    assert not caplog.records


def test_revocation_drops_the_connection_and_survives_a_restart_and_a_wipe(cluster, access, caplog):
    stolen_login, other_login = create_login(access), create_login(access)

    async def revoke_connected_login():
        async with (
            open_client(access.servers, stolen_login) as stolen,
            open_client(access.servers, other_login) as other,
        ):
            assert await revoke_logins(access.servers, access, [stolen_login.id])
            await wait_until_closed(stolen)
            await other.jetstream().account_info()

    asyncio.run(revoke_connected_login())
    for stop_server in (cluster.kill_server, cluster.wipe_store):
        stop_server()
        cluster.start_server()
        assert is_refused(access.servers[0], stolen_login)
        assert not is_refused(access.servers[0], other_login)
    assert not caplog.records


def test_later_revocation_keeps_an_earlier_one_that_it_does_not_list(access):
    logins = [create_login(access) for _ in range(3)]
    for login in logins[:2]:
        asyncio.run(revoke_logins(access.servers, access, [login.id]))
    assert [is_refused(access.servers[0], login) for login in logins] == [True, True, False]


def test_revocation_reaches_every_node_including_one_that_was_down(tmp_path):
    with NatsCluster(tmp_path, node_count=3) as cluster:
        access = read_server_file(cluster.server_file)
        stolen_login, (first, second, third) = create_login(access), cluster.nodes

        async def revoke_at_another_node():
            async with open_client([second.server], stolen_login) as client:
                await revoke_logins([first.server], access, [stolen_login.id])
                await wait_until_closed(client)

        third.kill_server()
        asyncio.run(revoke_at_another_node())
        third.start_server()
        wait_until(lambda: is_refused(third.server, stolen_login))

        cluster.wipe_store()
        cluster.start_server()
        assert all(is_refused(server, stolen_login) for server in cluster.servers)
        assert not any(is_refused(server, create_login(access)) for server in cluster.servers)


@pytest.mark.parametrize(
    ("authorization", "credentials"),
    [
        ('user: door, password: "hörse @1"', 'user = "door"\npassword = "hörse @1"'),
        ('token: "hörse"', 'token = "hörse"'),
    ],
    ids=["password", "token"],
)
def test_existing_server(tmp_path, start_existing_server, authorization, credentials):
    port = start_existing_server(f"authorization {{{authorization}}}")
    text = (
        f'servers = ["tls://127.0.0.1:{port}"]\ntls_name = "localhost"\nca_file = "broker.crt"\n{credentials}'
    )
    access = read_typed_file(tmp_path, text)
    login = create_login(access)
    assert log_in(access.servers, login) == port
    assert asyncio.run(revoke_logins(access.servers, access, [login.id])) is False
    assert is_refused(access.servers[0], create_login(read_typed_file(tmp_path, text.replace("ö", "o"))))


def test_existing_server_with_a_credentials_file(tmp_path, access):
    issued = create_login(access)
    (tmp_path / "door.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{issued.user_jwt}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{encode_user_seed(issued.user_seed)}\n"
        "------END USER NKEY SEED------\n",
        newline="\r\n",
    )
    text = (tmp_path / "server.toml").read_text()
    typed = read_typed_file(
        tmp_path, text.replace(f'seed = "{access.seed.hex()}"', 'credentials_file = "door.creds"')
    )
    assert create_login(typed).id == ""
    assert not is_refused(typed.servers[0], create_login(typed))
