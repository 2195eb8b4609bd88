"""`device console`."""

from contextlib import suppress
from pathlib import Path

import click

from device.cli.options import PATH, CommandGroup, config_option
from device.cli.output import print_table
from device.domain.errors import ConfigError

_CERTIFICATE_FILE_NAME = "certificate.pem"
_directory_option = click.option(
    "--certificate-directory",
    "directory",
    type=PATH,
    default=Path("/var/lib/earis-console"),
    metavar="DIR",
    help="Where the console keeps the certificate that it makes.",
)


@click.group("console", cls=CommandGroup)
def manage_console() -> None:
    """Claim or serve the web console."""


@manage_console.command("code")
@config_option
@_directory_option
@click.pass_obj
def issue_code(state_directory: Path, config_path: Path, directory: Path) -> None:
    """Print a one-time code, which creates an owner's account or resets its password."""
    import socket

    from device.console.certificate import read_fingerprint
    from device.service.config import read_config
    from device.service.console.one_time_code import CODE_MINUTES
    from device.service.control_socket import ConsoleCodeRequest, fetch_response
    from device.storage.roster import get_user_name

    if not (config := read_config(config_path).console):
        raise ConfigError(f"{config_path} has no [console] table; add it with `deploy/install.sh --console`")
    code = fetch_response(state_directory, ConsoleCodeRequest(get_user_name()), str)
    rows = [
        ("address", f"{config.format_url(socket.gethostname())}claim"),
        ("code", f"{code}  (works once, within {CODE_MINUTES} minutes)"),
    ]
    if config.tls and not config.certificate:
        with suppress(OSError, ValueError):  # the console has not yet started
            rows.append(("certificate", f"SHA-256 {read_fingerprint(directory / _CERTIFICATE_FILE_NAME)}"))
    print_table(rows)


@manage_console.command("serve")
@config_option
@_directory_option
def serve_console(config_path: Path, directory: Path) -> None:
    """Serve the console until stopped, as systemd does."""
    from device.config_file import read_config_file
    from device.console.config import ConsoleOnlyConfig

    try:
        from device.console import server
    except ImportError as error:
        raise ConfigError(f'{error.name} is missing: in the checkout, pip install ".[console]"') from error
    server.serve_console(
        read_config_file(config_path, ConsoleOnlyConfig).console, directory / _CERTIFICATE_FILE_NAME
    )
