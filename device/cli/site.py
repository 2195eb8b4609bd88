"""`device site`."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import click

from device.cli.archives import print_merge_result
from device.cli.confirmations import print_confirmations
from device.cli.options import PATH, CommandGroup, config_option, force_option, json_option, name_argument
from device.cli.output import print_line, print_table, print_warning
from device.cli.passphrase import passphrase_option, read_passphrase
from device.cli.people import format_attributes
from device.domain.errors import EarisError
from device.formatting import format_names

_door_argument = click.argument("door_name", metavar="DOOR", help="This door's name, such as `front`.")


@click.group("site", cls=CommandGroup)
def manage_site() -> None:
    """Share one roster between several doors."""


@manage_site.command("create")
@_door_argument
@click.option(
    "--server-file", type=PATH, required=True, metavar="FILE", help="From install.sh --site-server."
)
@passphrase_option
@config_option
@click.pass_obj
def create_site(
    state_directory: Path, door_name: str, server_file: Path, passphrase_path: Path | None, config_path: Path
) -> None:
    """Create a site with this door's people. You choose its passphrase."""
    from device.site.server.login import read_server_file
    from device.storage.roster import Roster

    administration, access = _import_administration(), read_server_file(server_file)
    with Roster(state_directory) as roster:
        administration.create_site(roster, door_name, access, read_passphrase(passphrase_path, confirm=True))
    print_line("created the site; add a door with `device site invite FILE`")
    _configure_servers(config_path, access.servers)


@manage_site.command("invite")
@click.argument("path", type=PATH, metavar="FILE")
@passphrase_option
@config_option
@force_option
@click.pass_obj
def write_invitation(
    state_directory: Path, path: Path, passphrase_path: Path | None, config_path: Path, force: bool
) -> None:
    """Write an invitation for new doors, under the site's passphrase."""
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        servers = _read_servers(state_directory, config_path)
        passphrase = read_passphrase(passphrase_path)
        _import_administration().write_invitation(roster, servers, path, passphrase, force=force)
    print_line(f"wrote {path}; at each new door, run `device site join DOOR {path.name}`")


@manage_site.command("join")
@_door_argument
@click.argument("path", type=PATH, metavar="FILE", help="From `device site invite`.")
@click.option("--server-file", type=PATH, metavar="FILE", help="This door's own login at an existing server.")
@click.option("--force", is_flag=True, help="Let this door's hours change the site's.")
@passphrase_option
@config_option
@click.pass_obj
def join_site(
    state_directory: Path,
    door_name: str,
    path: Path,
    server_file: Path | None,
    force: bool,
    passphrase_path: Path | None,
    config_path: Path,
) -> None:
    """Join a site. This door's people are added to it."""
    from device.site.server.login import read_server_file
    from device.storage.roster import Roster

    administration, access = _import_administration(), read_server_file(server_file) if server_file else None
    with Roster(state_directory) as roster:
        passphrase = read_passphrase(passphrase_path)
        servers, result = administration.join_site(roster, door_name, path, passphrase, access, force=force)
    print_merge_result(result)
    print_line("joined the site")
    _configure_servers(config_path, servers)


@manage_site.command("status")
@json_option
@click.pass_obj
def show_site(state_directory: Path, as_json: bool) -> None:
    """Show every door and its lag. Exits non-zero if one is cut off, or the server cannot be reached."""
    import msgspec

    from device.operations.conflicts import list_conflicts
    from device.operations.site import require_site
    from device.service.site_status import format_lag, read_site_report
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        require_site(roster)
        report, conflicts = read_site_report(state_directory), list_conflicts(roster)
    if as_json:
        print(msgspec.json.encode(report).decode())
    else:
        counts = f"{report.queued_count:,} to send, {report.pending_count:,} to apply"
        rows = [("DOOR", "STATE"), (report.door_name, f"this door: {counts}")]
        print_table(
            rows + [(each.name, "CUT OFF: " * each.is_cut_off + format_lag(each)) for each in report.doors]
        )
        print_line(f"server: {report.connection_fault or 'connected'}")
        for text in ["the site is in lockdown"] * report.is_in_lockdown + conflicts:
            print_line(text)
    raise SystemExit(1 if report.connection_fault or any(each.is_cut_off for each in report.doors) else 0)


@manage_site.command("evict")
@click.argument("door_names", metavar="DOOR...", nargs=-1, required=True)
@passphrase_option
@config_option
@click.pass_obj
def evict_doors(
    state_directory: Path, door_names: tuple[str, ...], passphrase_path: Path | None, config_path: Path
) -> None:
    """Exclude a stolen or retired door. This replaces the site's key, and revokes the door's login."""
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        servers = _read_servers(state_directory, config_path)
        passphrase = read_passphrase(passphrase_path)
        is_revoked = _import_administration().evict_doors(roster, servers, door_names, passphrase)
    print_line(f"evicted {format_names(door_names)}, and replaced the site's key")
    if not is_revoked:
        print_warning("Earis does not manage this server: revoke that door's login there")
    print_confirmations(state_directory)


@manage_site.command("leave")
@click.confirmation_option(prompt="This door will keep its people, and learn of no more revocations. Leave?")
@click.pass_obj
def leave_site(state_directory: Path) -> None:
    """Make this a single door again, or prepare it to join again."""
    from device.operations import site
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        if queued_count := site.leave_site(roster):
            print_warning(f"changes that had not reached the site: {queued_count:,}")
    print_line("left the site: evict this door at another, and delete [site] from its config")


@manage_site.command("combine")
@click.argument("names", metavar="[NAME OTHER]", nargs=-1, help="The first one's name and card are kept.")
@click.option(
    "--all", "include_all", is_flag=True, help="Every pair with one iris or ear, or one name and card."
)
@click.pass_obj
def combine_people(state_directory: Path, names: tuple[str, ...], include_all: bool) -> None:
    """Make two records of one person into one. It has the references and restrictions of both."""
    from device.operations import duplicates
    from device.storage.roster import Roster

    if len(names) != (0 if include_all else 2):
        raise EarisError("give either two names or --all; `device site status` lists the duplicates")
    with Roster(state_directory, create=False) as roster:
        people = (
            duplicates.combine_all_duplicates(roster)
            if include_all
            else [duplicates.combine_people(roster, *names)]
        )
        for person in people:
            attributes = format_attributes(person, roster.values.read_time_zone())
            print_line(f"combined {person.name}: {attributes or 'no restrictions'}")
    if not people:
        print_line("no pair is certain enough for --all; see `device site status`")


@manage_site.command("separate")
@name_argument
@click.pass_obj
def separate_person(state_directory: Path, name: str) -> None:
    """Confirm that a reported duplicate is a different person."""
    from device.operations import duplicates
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        print_line(f"{duplicates.separate_person(roster, name).name} is nobody's duplicate")


def _import_administration() -> ModuleType:
    try:
        from device.site import administration
    except ImportError as error:
        raise EarisError(f'{error.name} is missing: in the checkout, pip install ".[site]"') from error
    return administration


def _read_servers(state_directory: Path, config_path: Path) -> Sequence[str]:
    from device.operations.site import require_site
    from device.service.config import read_config
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        require_site(roster)
    if not (site := read_config(config_path).site):
        raise EarisError(f"{config_path} has no [site] table")
    return site.servers


def _configure_servers(config_path: Path, servers: Sequence[str]) -> None:
    from device.service.site_config import add_site_table, format_site_table

    if add_site_table(config_path, servers):
        print_line(f"{config_path} names the server; now run `sudo systemctl restart earis`")
    else:
        print(
            f"put this in the door's config, and restart its service:\n{format_site_table(servers)}", end=""
        )
