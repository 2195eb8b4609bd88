import re
import socket
from pathlib import Path

import msgspec
import pytest
from cryptography import x509

from deploy.site_server_files import write_server_file
from device.domain.errors import ConfigError
from device.site.server.authority import Authority
from device.site.server.login import Login, ServerAccess, create_login, read_server_file
from device.site.server.nkeys import decode_claims

SEED = bytes(range(32))
SERVERS = 'servers = ["192.0.2.1"]\n'


@pytest.fixture(autouse=True)
def fake_dns(monkeypatch):
    records = {"a.example": ["192.0.2.1", "2001:db8::1"]}
    records |= {f"nats{index}.example.org": [f"192.0.2.{index}"] for index in (1, 2, 3)}

    def resolve_host(host, port, **options):
        if host not in records:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(0, 0, 0, "", (address, port)) for address in records[host]]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)


@pytest.fixture
def access(tmp_path):
    write_server_file(tmp_path / "server.toml", ["192.0.2.1:4222"], SEED)
    return read_server_file(tmp_path / "server.toml")


def read_typed_file(directory, text, **options):
    (directory / "server.toml").write_text(text, **options)
    return read_server_file(directory / "server.toml")


def test_each_door_gets_its_own_login_without_the_seed(access):
    first, second = create_login(access), create_login(access)
    assert first.id != second.id
    assert decode_claims(first.user_jwt)["sub"] == first.id
    assert SEED not in msgspec.msgpack.encode(first)
    assert first.user_jwt not in repr(first)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(first), type=Login) == first
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(access), type=ServerAccess) == access


def test_nothing_depends_on_the_date(access):
    authority = Authority(SEED)
    jwts = [authority.sign_operator_jwt(), authority.sign_site_account_jwt(), create_login(access).user_jwt]
    for claims in map(decode_claims, jwts):
        assert (claims["iat"], claims.keys() & {"nbf", "exp"}) == (1, set())
    for pem in (authority.sign_ca_certificate(), authority.sign_server_certificate()):
        certificate = x509.load_pem_x509_certificate(pem.encode())
        assert (certificate.not_valid_before_utc.year, certificate.not_valid_after_utc.year) == (1950, 9999)


def test_seed_gives_the_keys_that_existing_sites_use():
    authority = Authority(SEED)
    assert authority.site_account.public_key == "AATGZDVOQBZDIELJDBVG53VHRLOIJF3RBIIOYUBU6QG252CXU5TD5B2N"
    assert (
        "9d59PsTN2yaI3X4eWDAFBgMrZXADQQCxpWQr3tkBfTelSqi552jawK5TjQaw5ged" in authority.sign_ca_certificate()
    )


def test_host_name_is_resolved_and_kept_for_tls(tmp_path):
    text = 'servers = ["nats://a.example:4223/"]\ntoken = "t"\n'
    access = read_typed_file(tmp_path, text, encoding="utf-8-sig", newline="\r\n")
    assert access.servers == ("192.0.2.1:4223", "[2001:db8::1]:4223")
    login = create_login(access)
    assert (login.id, login.tls_name, login.token, login.ca_certificate) == ("", "a.example", "t", None)


def test_documented_cluster_keeps_the_name_of_each_node_and_no_private_key(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/site-server.md").read_text()
    authority = Authority(SEED)
    (tmp_path / "ca.pem").write_text(authority.export_server_key() + authority.sign_ca_certificate())
    login = create_login(read_typed_file(tmp_path, re.search(r"(?s)```toml\n(.*?)```", manual)[1]))
    assert login.tls_name is None
    assert login.host_names["192.0.2.3:4223"] == "nats3.example.org"
    assert login.ca_certificate == authority.sign_ca_certificate()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no settings.* at least servers"),
        ('token = "t"', "missing key `servers`"),
        ("servers = [", "not valid TOML"),
        pytest.param("#" * (2**20 + 1), "larger than the limit", id="large"),
        (SERVERS, "exactly one of"),
        (SERVERS + 'token = "t"\nuser = "u"\npassword = "p"', "exactly one of"),
        (SERVERS + 'user = "u"', "needed together"),
        (SERVERS + 'token = "t"\ntls = false', "unknown .*`tls`"),
        (SERVERS + 'seed = "00"', "64 hexadecimal digits"),
        (SERVERS + 'token = "t"\ntls_name = ""', "not a host name"),
        (SERVERS + 'token = "t"\nca_certificate = ""', "no valid certificate"),
        (SERVERS + 'token = "t"\nca_file = "absent.pem"', "absent.pem: No such file"),
        (SERVERS + 'credentials_file = "server.toml"', "not a NATS .creds file"),
        ('servers = ["c.example"]\ntoken = "t"', "cannot resolve c.example"),
        ('servers = ["nats://u:hunter2@a.example"]\ntoken = "t"', "holds a login"),
    ],
)
def test_invalid_server_file_is_refused(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message) as failure:
        read_typed_file(tmp_path, text)
    assert "hunter2" not in str(failure.value)
