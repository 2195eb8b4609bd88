"""Connecting to the site's server over verified TLS, and revoking logins there."""

import asyncio
import logging
import os
import ssl
from collections import deque
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec
import nats.errors
from nats.aio.client import Client

from device.site.server.address import format_server, parse_address
from device.site.server.authority import Authority
from device.site.server.errors import LoginRefusedError, ServerUnavailableError
from device.site.server.login import Login, ServerAccess, issue_login
from device.site.server.nkeys import KeyRole, NKey, decode_claims

CONNECT_TIMEOUT_SECONDS = 2
_STAGGER_SECONDS = 0.5  # the attempts on all servers start within this time, in order
_CLOSE_TIMEOUT_SECONDS = 0.2
_FLUSH_TIMEOUT_SECONDS = 1
_REQUEST_TIMEOUT_SECONDS = 5
# A ping each second finds a restarted host promptly. A link that is silent for longer closes the client.
_PING_INTERVAL_SECONDS, _MAX_OUTSTANDING_PINGS = 1, 5

logging.getLogger("nats").setLevel(logging.CRITICAL + 1)  # callers report failures, with their causes
# nats-py's upgrade to TLS makes asyncio log this harmless warning whenever the server closes a connection.
logging.getLogger("asyncio").addFilter(lambda record: "true from eof_received()" not in str(record.msg))


class _UpdateReply(msgspec.Struct):
    data: dict[str, object] | None = None
    error: dict[str, object] | None = None


class _Client(Client):
    async def _process_op_err(self, e: Exception) -> None:
        """Discard unsent data. Writing it to a reset connection would abort the close, and leak tasks."""
        self._pending, self._pending_data_size = [], 0
        await super()._process_op_err(e)


async def connect_server(servers: Sequence[str], login: Login) -> Client:
    """Return a client of the first of `servers` to accept `login`. It never reconnects."""
    context = _create_tls_context(login)
    attempts = [
        asyncio.create_task(_connect_after(_STAGGER_SECONDS * index / len(servers), server, login, context))
        for index, server in enumerate(servers)
    ]
    errors: list[Exception] = []
    try:
        for attempt in asyncio.as_completed(attempts):
            try:
                client = await attempt
            except (LoginRefusedError, ServerUnavailableError) as error:
                errors.append(error)
                continue
            await _cancel_attempts(attempts, kept_client=client)
            return client
    except BaseException:
        await _cancel_attempts(attempts)
        raise
    is_refused = any(isinstance(error, LoginRefusedError) for error in errors)
    raise (LoginRefusedError if is_refused else ServerUnavailableError)("; ".join(sorted(map(str, errors))))


async def close_connection(client: Client) -> None:
    """Close promptly and without an error. On a dead link, `Client.close` alone waits 30 s for TLS."""
    writer = getattr(client._transport, "_io_writer", None)
    closing = asyncio.create_task(client.close())
    try:
        await asyncio.wait([closing], timeout=_CLOSE_TIMEOUT_SECONDS)
    finally:
        if writer:
            writer.transport.abort()
        with suppress(OSError, nats.errors.Error):
            await closing


@asynccontextmanager
async def open_client(servers: Sequence[str], login: Login) -> AsyncIterator[Client]:
    client = await connect_server(servers, login)
    try:
        yield client
    finally:
        await close_connection(client)


async def revoke_logins(servers: Sequence[str], access: ServerAccess, login_ids: Collection[str]) -> bool:
    """Disconnect and refuse these logins permanently. Return False if Earis does not manage the server."""
    if access.seed is None:
        return False
    authority = Authority(access.seed)
    system_login = issue_login(access, authority.system_account, authority.system_user_seed)
    async with open_client(servers, system_login) as client:
        try:
            # An update replaces the whole list, which may hold ids that this door has not heard of.
            lookup_subject = f"$SYS.REQ.ACCOUNT.{authority.site_account.public_key}.CLAIMS.LOOKUP"
            lookup = await client.request(lookup_subject, timeout=_REQUEST_TIMEOUT_SECONDS)
            revoked_ids = {
                *decode_claims(lookup.data.decode())["nats"]["revocations"],
                *filter(None, login_ids),
            }
            jwt = authority.sign_site_account_jwt(revoked_ids)
            update = await client.request("$SYS.REQ.CLAIMS.UPDATE", jwt.encode(), _REQUEST_TIMEOUT_SECONDS)
            reply = msgspec.json.decode(update.data, type=_UpdateReply)
        except (OSError, nats.errors.Error, KeyError, TypeError, ValueError) as error:
            raise ServerUnavailableError(f"cannot revoke the login: {_describe_failure(error)}") from error
    if reply.data is None:
        raise ServerUnavailableError(f"cannot revoke the login: the server replied {reply.error}")
    return True


def _create_tls_context(login: Login) -> ssl.SSLContext:
    # Not create_default_context, whose strict mode refuses many CAs that were made with `openssl req`.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if login.ca_certificate is None:
        context.load_default_certs()
    else:
        context.load_verify_locations(cadata=login.ca_certificate)
    return context


async def _connect_after(delay_seconds: float, server: str, login: Login, context: ssl.SSLContext) -> Client:
    await asyncio.sleep(delay_seconds)
    server = format_server(*parse_address(server))
    client = _Client()
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
            await _log_in(client, server, login, context)
    except BaseException as error:
        await close_connection(client)
        if not isinstance(error, Exception):
            raise
        if "authorization violation" in str(error).lower():
            message = f"{server}: authorization failed: the login is wrong, or has been revoked"
            raise LoginRefusedError(message) from error
        # Of any type, since nats-py does not validate the greeting of a program that is not a NATS server.
        raise ServerUnavailableError(f"{server}: {_describe_failure(error)}") from error
    return client


async def _log_in(client: Client, server: str, login: Login, context: ssl.SSLContext) -> None:
    last_errors: deque[Exception] = deque(maxlen=1)

    async def record_error(error: Exception) -> None:
        last_errors.append(error)

    key = NKey(KeyRole.USER, login.user_seed) if login.user_seed else None
    jwt = login.user_jwt
    try:
        await client.connect(
            f"tls://{server}",
            tls=context,
            tls_hostname=login.tls_name or login.host_names.get(server),
            user=login.user,
            password=login.password,
            token=login.token,
            user_jwt_cb=jwt.encode if jwt else None,
            signature_cb=(lambda nonce: key.sign_text(nonce).encode()) if key else None,
            error_cb=record_error,
            allow_reconnect=False,  # which also leaves the peers that a server advertises unused
            max_reconnect_attempts=1,  # applies to the first connection too, and 0 means no limit
            reconnect_time_wait=0,
            # With the defaults, a publish that is blocked by a dead link waits forever, even after a close.
            flush_timeout=_FLUSH_TIMEOUT_SECONDS,
            flusher_queue_size=0,
            ping_interval=_PING_INTERVAL_SECONDS,
            max_outstanding_pings=_MAX_OUTSTANDING_PINGS,
        )
    except nats.errors.NoServersError as error:
        raise last_errors[0] from error
    if not client.is_connected:
        raise ConnectionError("the server closed the connection")


async def _cancel_attempts(attempts: list[asyncio.Task[Client]], kept_client: Client | None = None) -> None:
    for attempt in attempts:
        attempt.cancel()
    for result in await asyncio.gather(*attempts, return_exceptions=True):
        if isinstance(result, Client) and result is not kept_client:
            await close_connection(result)


def _describe_failure(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "timeout"
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message})"
        case ssl.SSLError():
            return f"the TLS handshake failed ({error.reason})"
        case nats.errors.SecureConnWantedError():
            return "the server does not offer TLS"
        case OSError(errno=int(error_number)):
            return os.strerror(error_number).lower()
        case OSError() | nats.errors.Error():
            return str(error).removeprefix("nats: ") or "the server closed the connection"
        case _:
            return "the reply does not follow the NATS protocol"
