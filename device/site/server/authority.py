"""The keys, JWTs and certificates of a server that Earis manages, all derived from one seed.

None of them depends on the date, which may be wrong on a Pi, and the same seed always gives the same bytes.
"""

import hmac
from collections.abc import Collection
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from device.site.server.nkeys import KeyRole, NKey

TLS_NAME = "earis-site.internal"  # never resolved, so that the server's address can change

# A revocation applies to a JWT issued at or before its time. The server takes 0 for a missing time.
_ISSUE_TIME = 1
_UNLIMITED_CLIENT = dict.fromkeys(("subs", "data", "payload"), -1)
_UNLIMITED_ACCOUNT = _UNLIMITED_CLIENT | dict.fromkeys(("conn", "imports", "exports"), -1)
_UNLIMITED_JETSTREAM = dict.fromkeys(("mem_storage", "disk_storage", "streams", "consumer"), -1)
_CA_NAME = "Earis site CA"
_VALIDITY = datetime(1950, 1, 1), datetime(9999, 12, 31, 23, 59, 59)  # the widest that RFC 5280 allows


class Authority:
    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self._operator = NKey(KeyRole.OPERATOR, self._derive_seed("operator"))
        self.system_account = NKey(KeyRole.ACCOUNT, self._derive_seed("system account"))
        self.site_account = NKey(KeyRole.ACCOUNT, self._derive_seed("site account"))
        self.system_user_seed = self._derive_seed("system user")

    def sign_operator_jwt(self) -> str:
        claims = {"type": "operator", "system_account": self.system_account.public_key}
        return self._operator.sign_jwt(self._operator.public_key, "earis", _ISSUE_TIME, claims)

    def sign_system_account_jwt(self) -> str:
        claims = {"type": "account", "limits": _UNLIMITED_ACCOUNT | {"wildcards": True}}
        return self._operator.sign_jwt(self.system_account.public_key, "system", _ISSUE_TIME, claims)

    def sign_site_account_jwt(self, revoked_ids: Collection[str] = ()) -> str:
        revocations = dict.fromkeys(sorted(revoked_ids), _ISSUE_TIME)
        limits = _UNLIMITED_ACCOUNT | _UNLIMITED_JETSTREAM | {"wildcards": True}
        claims = {"type": "account", "limits": limits, "revocations": revocations}
        # At start-up and between nodes, the server keeps the JWT with the later issue time.
        issue_time = _ISSUE_TIME + len(revocations)
        return self._operator.sign_jwt(self.site_account.public_key, "site", issue_time, claims)

    def sign_ca_certificate(self) -> str:
        # The flags are in the order of RFC 5280: only keyCertSign is set.
        key_usage = x509.KeyUsage(*(index == 5 for index in range(9)))
        return self._sign_certificate(_CA_NAME, 1, [x509.BasicConstraints(ca=True, path_length=0), key_usage])

    def sign_server_certificate(self) -> str:
        extensions = [
            x509.BasicConstraints(ca=False, path_length=None),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.SubjectAlternativeName([x509.DNSName(TLS_NAME)]),
        ]
        return self._sign_certificate(TLS_NAME, 2, extensions)

    def export_server_key(self) -> str:
        key = self._derive_tls_key(TLS_NAME)
        return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()

    def _sign_certificate(self, name: str, serial_number: int, extensions: list[x509.ExtensionType]) -> str:
        ca_key, public_key = self._derive_tls_key(_CA_NAME), self._derive_tls_key(name).public_key()
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (_CA_NAME, name))
        builder = x509.CertificateBuilder(issuer, subject, public_key, serial_number, *_VALIDITY)
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(public_key),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(ca_key, None).public_bytes(Encoding.PEM).decode()

    def _derive_tls_key(self, name: str) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self._derive_seed(name))

    def _derive_seed(self, purpose: str) -> bytes:
        return hmac.digest(self._seed, purpose.encode(), "sha256")


def sign_user_jwt(account: NKey, user: NKey) -> str:
    """The JWT never expires, and allows every subject of `account`."""
    return account.sign_jwt(user.public_key, "earis", _ISSUE_TIME, {"type": "user", **_UNLIMITED_CLIENT})
