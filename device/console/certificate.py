"""The console's self-signed certificate. Run as a program, so that the console never loads `cryptography`."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from device.files import open_atomic

VALIDITY = timedelta(820)  # Apple's systems refuse more than 825 days
RENEWAL_MARGIN = timedelta(60)


def update_certificate(path: Path, host_names: Sequence[str], now: datetime) -> None:
    """Write a key and its certificate to one file, unless it holds one for these names that will last."""
    names = x509.SubjectAlternativeName([x509.DNSName(name) for name in host_names])
    with suppress(FileNotFoundError, ValueError):
        old = x509.load_pem_x509_certificate(path.read_bytes())
        has_names = old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value == names
        # A start in the future is the fault of a clock that is not yet synchronised.
        if has_names and now + RENEWAL_MARGIN < old.not_valid_after_utc:
            return
    key, start_time = ec.generate_private_key(ec.SECP256R1()), now - timedelta(1)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Earis on {host_names[0]}"[:64])])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start_time)
        .not_valid_after(start_time + VALIDITY)
        .add_extension(names, critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_atomic(path) as file:
        file.write(certificate.public_bytes(pem))
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))


def read_fingerprint(path: Path) -> str:
    """Return the SHA-256 that a browser shows for the certificate."""
    return x509.load_pem_x509_certificate(path.read_bytes()).fingerprint(hashes.SHA256()).hex()


if __name__ == "__main__":
    try:
        update_certificate(Path(sys.argv[1]), sys.argv[2:], datetime.now(UTC))
    except OSError as error:
        sys.exit(f"cannot write {sys.argv[1]}: {error.strerror}")
