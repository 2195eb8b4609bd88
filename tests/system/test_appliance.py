"""The installer and the real unit, under a real systemd. The tests share one container."""

import subprocess

import pytest

from tests.support import wait_until
from tests.system.appliance import (
    CONFIG,
    INSTALL,
    INSTALLER,
    PINS,
    apply_config,
    enrol_alice,
    get_unit_property,
    grants_alice,
    measure_exposure,
    read_relay_levels,
)
from tests.system.broker import MOSQUITTO
from tests.system.container import FRESH_CONFIG_TXT
from tests.system.support import CHECKOUT, run_command

NEXT_INSTALLER = "/root/next/deploy/install.sh"
# Appended to the modules of a copy of the checkout, these make a release with a later roster format.
NEXT_FORMAT = {
    "device/storage/schema.py": "FORMAT_VERSION += 1",
    "device/storage/migration.py": """
def migrate_roster(connection, schema, format_version):
    connection.execute(f"PRAGMA {schema}.user_version = {FORMAT_VERSION}")
""",
}


@pytest.fixture
def purged_pi(container):
    container.run_shell(f"{INSTALLER} --purge")
    return container


@pytest.fixture
def pi(container):
    """A running door, whose pins have no history."""
    if not container.get_path("/opt/earis").exists():
        container.run_shell(f"{INSTALL} --relay active-high --energise-to unlock")
    apply_config(container)
    yield container
    print(container.read_output("journalctl --unit 'earis*' --lines 40"))


def press_exit_button(pi):
    before = read_relay_levels(pi)
    pi.get_path(f"{PINS}/gpio5").write_text("0")
    wait_until(lambda: read_relay_levels(pi) != before)
    pi.get_path(f"{PINS}/gpio5").write_text("1")


def signal_service(pi, signal, journal_message):
    """Signal the service, and wait until systemd has said why it ended and has started another."""
    pid, journal = get_unit_property(pi, "MainPID"), "journalctl --unit earis"
    before = pi.read_output(journal).count(journal_message)
    pi.run_shell(f"kill -{signal} {pid}")
    wait_until(
        lambda: get_unit_property(pi, "MainPID") != pid and get_unit_property(pi, "SubState") == "running"
    )
    wait_until(lambda: pi.read_output(journal).count(journal_message) > before)


def create_next_release(pi, suffixes_by_path):
    pi.run_shell("rm -rf /root/next; cp --archive /root/earis /root/next")
    for path, suffix in suffixes_by_path.items():
        with pi.get_path(f"/root/next/{path}").open("a") as file:
            print(suffix, file=file)


def read_installation(pi):
    """Return everything that a rollback must restore, and the names of the files that may hold data."""
    return pi.read_output("""
        find /opt/earis /usr/local/bin -maxdepth 1 -printf '%p %l\n' | sort
        find /etc/systemd/system -path '*earis*' -printf '%p %m %l\n' | sort
        find /etc/systemd/system /etc/earis /boot -path '*earis*' -type f -exec sha256sum {} + | sort
        find /opt /run /tmp /var -ignore_readdir_race ! -name '*-journal' -name 'roster.db*' | sort
        find /run -maxdepth 1 -name 'earis-install*'
        systemctl show earis --property Description,ActiveState,UnitFileState,IPAddressAllow
    """)


def read_roster_format(pi):
    return int(
        pi.read_output("python3 /root/earis/deploy/roster_file.py print-format /var/lib/earis/roster.db")
    )


def read_until(process, text):
    output = ""
    while text not in output:
        line = process.stdout.readline()
        assert line, output
        output += line


def start_removal(pi, name):
    """Start `device remove`, which prints its process id first."""
    return pi.start_shell(f"echo $$; exec device remove {name}")


def wait_for_open_roster(pi, command):
    descriptors = f"ls -l /proc/{command.stdout.readline().strip()}/fd"
    # ls fails if a descriptor is closed while it runs.
    wait_until(lambda: "roster.db" in pi.run_shell(descriptors, check=False).stdout)


def test_scripts_pass_shellcheck():
    scripts = [*CHECKOUT.glob("deploy/*.sh"), *CHECKOUT.glob("tests/*/prepare.sh")]
    assert run_command("shellcheck", *scripts).stdout == ""


@pytest.mark.parametrize(
    ("setup_script", "message"),
    [
        (
            "sed 's/trixie/bookworm/' /etc/os-release >/tmp/os; mount --bind /tmp/os /etc/os-release",
            "bookworm",
        ),
        ("echo 'echo 32' >/tmp/bits; chmod +x /tmp/bits; mount --bind /tmp/bits /usr/bin/getconf", "32-bit"),
        ("mount --types tmpfs none /boot/firmware", "no /boot/firmware/config.txt"),
    ],
    ids=["Bookworm", "32-bit", "not a Pi"],
)
def test_unsupported_system_is_rejected_unchanged(purged_pi, setup_script, message):
    result = purged_pi.run_shell(f'unshare --mount bash -ec "{setup_script}; {INSTALL}"', check=False)
    assert result.returncode == 1
    assert "needs 64-bit Raspberry Pi OS Trixie" in result.stderr
    assert message in result.stderr
    assert not purged_pi.get_path("/opt/earis").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "needs the relay's polarity: --relay and --energise-to"),
        ("--relay active-low", "needs the relay's polarity: --energise-to"),
        ("--config /root/earis/deploy/door.toml", "must set [pins] inverted"),
    ],
)
def test_first_install_without_a_polarity_installs_nothing(purged_pi, options, message):
    result = purged_pi.run_shell(f"{INSTALL} {options}", check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert "touch IN to 3.3 V" in result.stderr
    assert purged_pi.read_output("find /boot /etc /opt /var/lib -name 'earis*'") == ""  # so no pin history
    assert "earis" not in purged_pi.get_path("/boot/firmware/config.txt").read_text()


def test_install_is_refused_without_free_space(purged_pi):
    script = f"mount -t tmpfs -o size=600000000 none /opt; {INSTALL} --relay active-high --energise-to unlock"
    result = purged_pi.run_shell(f"unshare --mount bash -ec '{script}'", check=False)
    assert result.returncode == 1
    assert "needs 650 MB free in /opt, which has 60" in result.stderr


def test_installer_starts_the_service_with_the_stated_polarity(purged_pi):
    output = purged_pi.read_output(f"{INSTALL} --relay active-low --energise-to unlock")
    assert "relay: GPIO 17, active-low, energised to unlock" in output
    assert "the door is running" in output
    assert (get_unit_property(purged_pi, "ActiveState"), get_unit_property(purged_pi, "UnitFileState")) == (
        "active",
        "enabled",
    )
    assert (
        purged_pi.read_output(f"stat --format=%U /proc/{get_unit_property(purged_pi, 'MainPID')}") == "earis"
    )
    purged_pi.run_shell("systemctl stop earis; device check || true; systemctl start earis")
    assert read_relay_levels(purged_pi) == [1]
    assert (
        purged_pi.get_path("/boot/firmware/config.txt").read_text().endswith("\n[all]\ninclude earis.txt\n")
    )
    assert "strict_gpiod\ngpio=17=op,dh,pu\n" in purged_pi.get_path("/boot/firmware/earis.txt").read_text()
    assert purged_pi.read_output("/opt/earis/current/bin/pip check") == "No broken requirements found."
    assert measure_exposure(purged_pi) <= 2.0


def test_commands_run_as_root_leave_the_state_usable_by_the_service(pi):
    enrol_alice(pi)
    pi.run_shell("""
        echo 'a long passphrase' >/root/passphrase
        device install /root/earis/device/recognition/iris/starter.model
        device backup /root/door.backup --passphrase-file /root/passphrase
        device restore /root/door.backup --passphrase-file /root/passphrase --replace
        rm /root/door.backup
        device status
    """)
    assert pi.read_output("find /var/lib/earis ! -type l ! -user earis") == ""
    assert grants_alice(pi)


def test_service_reads_the_key_only_as_a_credential(pi):
    as_service = "setpriv --reuid=earis --regid=earis --clear-groups"
    assert (
        "Permission denied" in pi.run_shell(f"{as_service} cat /var/lib/earis/roster.key", check=False).stderr
    )
    pi.run_shell("cmp /etc/earis/roster.key /run/credentials/earis.service/roster.key")


@pytest.mark.parametrize(("pins", "locked"), [("", 0), ('inverted = ["relay"]', 1)], ids=["high", "low"])
def test_relay_never_glitches_and_locks_on_every_kind_of_exit(pi, pins, locked):
    apply_config(pi, pins)
    pi.run_shell("systemctl restart earis; systemctl stop earis; systemctl start earis")
    expected = [locked]
    assert read_relay_levels(pi) == expected

    for signal, journal_message in [
        ("KILL", "result 'signal'"),
        ("STOP", "Watchdog timeout"),
        ("TERM", "Deactivated"),
    ]:
        press_exit_button(pi)
        signal_service(pi, signal, journal_message)
        expected += [1 - locked, locked]
        assert read_relay_levels(pi) == expected


def test_killed_service_locks_even_if_it_cannot_restart(pi):
    press_exit_button(pi)
    pi.run_shell(
        f"echo 'misspelt = true' >>/etc/earis/door.toml; kill -KILL {get_unit_property(pi, 'MainPID')}"
    )
    wait_until(lambda: "unknown key `misspelt`" in pi.read_output("journalctl --unit earis"))
    assert read_relay_levels(pi) == [0, 1, 0]

    pi.run_shell("sed -i /misspelt/d /etc/earis/door.toml")
    wait_until(lambda: get_unit_property(pi, "SubState") == "running")


def test_boot_settings_follow_a_saved_config_without_a_restart(pi):
    settings = pi.get_path("/boot/firmware/earis.txt")
    assert "gpio=17=op,dl,pd" in settings.read_text()
    pi.run_shell("""sed -i 's/^relay = 17/relay = 26\\ninverted = ["relay"]/' /etc/earis/door.toml""")
    wait_until(lambda: "gpio=26=op,dh,pu" in settings.read_text())
    assert "gpio=17" not in settings.read_text()


def test_sandbox_follows_the_configured_integrations(pi, tmp_path):
    (tmp_path / "mosquitto.conf").write_text("listener 1883 127.0.0.1\nallow_anonymous true\n")
    mqtt = '[mqtt]\nhost = "127.0.0.1"\ndoor_id = "front"\ntls = false\n'
    osdp = f'[osdp]\nport = "/dev/ttyUSB0"\nkey = "{bytes(range(16)).hex()}"\n'
    log = tmp_path / "mosquitto.log"
    in_its_network = [*pi.enter, "--net", MOSQUITTO, "-c", tmp_path / "mosquitto.conf"]
    with log.open("w") as output, subprocess.Popen(in_its_network, stderr=output) as broker:
        try:
            apply_config(pi, tables=mqtt + osdp)
            wait_until(lambda: "as earis-front" in log.read_text())
        finally:
            broker.kill()
    assert get_unit_property(pi, "IPAddressAllow") == "127.0.0.1/32"
    assert "dialout" in get_unit_property(pi, "SupplementaryGroups")
    assert measure_exposure(pi) <= 2.0

    apply_config(pi, tables=mqtt + '[site]\nservers = ["127.0.0.2", "[::1]:4223"]\n')
    allowed_addresses = set(get_unit_property(pi, "IPAddressAllow").split())
    assert allowed_addresses == {"127.0.0.1/32", "127.0.0.2/32", "::1/128"}
    assert measure_exposure(pi) <= 1.6

    pi.run_shell("echo '127.0.0.1 broker' >>/etc/hosts")
    apply_config(pi, tables=mqtt.replace("127.0.0.1", "broker") + osdp)  # the most permissive
    assert measure_exposure(pi) <= 2.0

    apply_config(pi)
    assert get_unit_property(pi, "IPAddressAllow") == ""
    assert "AF_INET" not in get_unit_property(pi, "RestrictAddressFamilies")
    assert "dialout" not in get_unit_property(pi, "SupplementaryGroups")


def test_failed_upgrade_leaves_the_service_running(pi):
    pid, releases = get_unit_property(pi, "MainPID"), pi.read_output("ls /opt/earis")
    pi.get_path("/root/typo.toml").write_text("[pins]\nrelay = 17\nrellay = 4\n")
    typo = pi.run_shell(f"{INSTALL} --config /root/typo.toml", check=False)
    no_downloads = pi.run_shell(f"PIP_FIND_LINKS=/srv/camera {INSTALL}", check=False)
    assert typo.returncode == no_downloads.returncode == 1
    assert "unknown key `rellay`" in typo.stderr
    assert (get_unit_property(pi, "MainPID"), pi.read_output("ls /opt/earis")) == (pid, releases)


def test_upgrade_that_does_not_start_is_rolled_back(pi):
    create_next_release(
        pi,
        {
            "device/service/daemon.py": "raise SystemExit('planted start-up failure')",
            "systemd/earis.service": "[Unit]\nDescription=Next release",
            "systemd/earis-next.service": "[Service]\nExecStart=/usr/bin/true",
        },
    )
    mqtt = '[mqtt]\nhost = "127.0.0.1"\ndoor_id = "front"\n'  # changes the drop-in
    pi.get_path("/root/next.toml").write_text(CONFIG.format(pins="alarm = 26") + mqtt)
    pi.run_shell("device access lockdown")
    before = read_installation(pi)

    result = pi.run_shell(f"{NEXT_INSTALLER} --config /root/next.toml", check=False)
    mode = pi.read_output("device access; device access normal")
    assert (result.returncode, mode.split(",")[0]) == (1, "lockdown")
    for message in (
        "planted start-up failure",
        "the door did not start",
        "rolled back to the previous release",
    ):
        assert message in result.stderr
    assert read_installation(pi) == before
    assert read_relay_levels(pi) == [0]


def test_rollback_keeps_a_corrected_polarity(pi):
    create_next_release(pi, {"device/service/daemon.py": "raise SystemExit(1)"})
    pi.get_path("/root/next.toml").write_text(CONFIG.format(pins='inverted = ["relay"]'))
    result = pi.run_shell(f"{NEXT_INSTALLER} --config /root/next.toml --console", check=False)
    assert result.returncode == 1
    assert "kept the new config" in result.stderr
    assert "[console]" not in pi.get_path("/etc/earis/door.toml").read_text()
    assert result.stderr.endswith("rolled back to the previous release\n")
    assert "gpio=17=op,dh,pu" in pi.get_path("/boot/firmware/earis.txt").read_text()
    assert read_relay_levels(pi) == [0, 1]  # 1 is now the locked level


def test_upgrade_that_dies_is_rolled_back_before_any_migration(pi):
    enrol_alice(pi)
    create_next_release(pi, NEXT_FORMAT)
    before = read_installation(pi), read_roster_format(pi)

    with pi.start_shell(f"{NEXT_INSTALLER} --trial-seconds 80") as installer:
        read_until(installer, "watching the door")
        assert grants_alice(pi)
        pi.run_shell("rm /srv/camera/*")
        with start_removal(pi, "Alice") as removal:
            wait_for_open_roster(pi, removal)
            pi.run_shell("systemctl kill --kill-whom=main --signal=KILL earis")
            output = installer.stdout.read()

    assert installer.returncode == 1
    for message in ("the door started, but stopped", "unfinished device command", "rolled back"):
        assert message in output
    assert (read_installation(pi), read_roster_format(pi)) == before
    assert removal.returncode != 0  # it never reports a removal that did not happen
    assert "Alice" in pi.read_output("device list")
    assert read_relay_levels(pi) == [0, 1, 0]


def test_upgrade_and_reinstall_change_no_data(pi):
    enrol_alice(pi)
    snapshot_command = "cat /etc/earis/* /boot/firmware/* | sha256sum; device list"
    before, old_release = pi.read_output(snapshot_command), pi.read_output("readlink /opt/earis/current")

    pi.run_shell(INSTALL)
    assert pi.read_output(snapshot_command) == before
    assert not pi.get_path(old_release).exists()

    pi.run_shell(f"{INSTALLER} --uninstall")
    assert pi.read_output("find /opt /etc/systemd /usr/local -name 'earis*' -o -name device") == ""
    pi.run_shell(INSTALL)
    assert pi.read_output(snapshot_command) == before
    assert read_relay_levels(pi) == [0]
    assert grants_alice(pi)


def test_migration_keeps_a_concurrent_removal_and_ends_the_rollback_period(pi):
    """It leaves a roster that the checkout cannot read, so only the purge may follow it."""
    enrol_alice(pi)
    create_next_release(pi, NEXT_FORMAT)
    previous_format = read_roster_format(pi)
    pi.run_shell("device access lockdown")

    with pi.start_shell(f"{NEXT_INSTALLER} --trial-seconds 5") as installer:
        read_until(installer, "watching the door")
        pi.run_shell("device remove Alice")
        read_until(installer, "watching the door")
        pi.run_shell("systemctl kill --kill-whom=main --signal=KILL earis")
        output = installer.stdout.read()

    assert installer.returncode == 1
    assert f"kept the new release, because the roster now has format {previous_format + 1}" in output
    assert get_unit_property(pi, "ActiveState") == "active"
    assert "Alice" not in pi.read_output("device list")
    assert pi.run_shell("grep --recursive Alice /var/lib/earis", check=False).stdout == ""
    assert pi.read_output("device access").startswith("lockdown")
    assert read_relay_levels(pi) == [0]


def test_purge_removes_every_file_and_the_user(pi):
    pi.run_shell(f"{INSTALLER} --purge")
    assert (
        pi.read_output("find /boot /etc /opt /usr /var/lib -name 'earis*'; grep earis /etc/passwd || true")
        == ""
    )
    assert pi.get_path("/boot/firmware/config.txt").read_text().replace("\n[all]\n", "") == FRESH_CONFIG_TXT
