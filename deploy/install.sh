#!/usr/bin/env bash
# Installs, upgrades or removes an Earis door or site server. Safe to run again, and after an interruption.
set -euo pipefail
shopt -s nullglob
umask 022

readonly USAGE="usage: sudo deploy/install.sh [OPTION]...

Installs or upgrades, and starts the door. A first install needs the relay's polarity.

  --relay active-high|active-low  the level at the relay module's input that energises it
  --energise-to unlock|lock       what the energised relay does to the door
  --config FILE                   install FILE as /etc/earis/door.toml
  --console                       switch on the web console, and print the code that claims it
  --trial-seconds N               how long the door must run for the install to succeed (default 15)
  --uninstall                     remove the software; keep the people, their key and the config
  --purge                         remove those too, permanently

usage: sudo deploy/install.sh --site-server [OPTION]...

Installs only the server that a site's doors share, on any Linux host with systemd.

  --address IP                    the address at which doors reach this host (default: its primary one)
  --port N                        the port to listen on (default 4222)
  --uninstall, --purge            as above, for the server alone; without --site-server they remove both"

SOURCE=$(dirname "$(dirname "$(realpath "$0")")")
readonly SOURCE
readonly PREFIX=/opt/earis SETTINGS=/etc/earis STATE=/var/lib/earis CONSOLE_STATE=/var/lib/earis-console
readonly UNITS=/etc/systemd/system BOOT=/boot/firmware COMMAND_LINK=/usr/local/bin/device
readonly BOOT_LINE="include earis.txt"
readonly APT_PACKAGES=(python3-venv python3-picamera2 python3-lgpio)
readonly REQUIRED_MEGABYTES=650

# shellcheck source-path=SCRIPTDIR source=upgrade.sh
. "$SOURCE/deploy/upgrade.sh"
# shellcheck source-path=SCRIPTDIR source=site_server.sh
. "$SOURCE/deploy/site_server.sh"

print_message() { echo "earis: $*" || true; } # a closed terminal must not abort an upgrade
exit_with_error() { print_message "$*" >&2; exit 1; }
exit_with_usage() { echo "$USAGE" >&2; exit 2; }

# -I keeps the checkout and the working directory off Python's path.
run_script() { python3 -I "$SOURCE/deploy/$1" "${@:2}"; }
run_release_step() { "$release/bin/python" -I "$SOURCE/deploy/release_steps.py" "$@"; }

require_root() {
    ((EUID == 0)) || exit_with_error "run this with sudo"
    [[ -d /run/systemd/system ]] || exit_with_error "this system was not booted with systemd"
}

require_supported_system() {
    local name codename requirement="Earis needs 64-bit Raspberry Pi OS Trixie"
    # shellcheck source=/dev/null
    IFS=: read -r codename name < <(. /etc/os-release; echo "${VERSION_CODENAME:-}:${PRETTY_NAME:-}")
    [[ $codename == trixie ]] || exit_with_error "$requirement, and this is $name"
    [[ $(getconf LONG_BIT) == 64 ]] || exit_with_error "$requirement, and this system is 32-bit"
    [[ -f $BOOT/config.txt ]] || exit_with_error "$requirement, and there is no $BOOT/config.txt here"
}

require_free_space() {
    local free_megabytes
    free_megabytes=$(($(df --block-size=MB --output=avail /opt | tr --complement --delete 0-9)))
    ((free_megabytes >= REQUIRED_MEGABYTES)) ||
        exit_with_error "the install needs $REQUIRED_MEGABYTES MB free in /opt, which has $free_megabytes MB"
}

# Sets $config and $relay. No pin is driven without a config, and none is installed with a guessed polarity.
select_config() {
    if [[ ! $config && ! -e $SETTINGS/door.toml ]]; then
        config=$work_directory/door.toml
        run_script relay_polarity.py create "$config" "${polarity_options[@]}"
    else
        config=${config:-$SETTINGS/door.toml}
        [[ -f $config ]] || exit_with_error "there is no file $config"
        run_script relay_polarity.py check "$config" $SETTINGS/door.toml "${polarity_options[@]}"
    fi
    relay=$(run_script relay_polarity.py describe "$config")
    print_message "relay: $relay"
}

add_console_table() {
    grep --quiet --extended-regexp '^\s*(\[\s*console\s*\]|console\s*[=.])' "$config" && return
    cp "$config" "$work_directory/without-console.toml" # for a rollback to a release that has no console
    { cat "$config"; printf '\n[console]  # see docs/console.md\n'; } >"$work_directory/console.toml"
    config=$work_directory/console.toml
}

print_console_code() {
    if ! systemctl is-active --quiet earis-console.service ||
        [[ $(systemctl show earis-console.service --value --property NRestarts) != 0 ]]; then
        exit_with_error "the door is running, but the console is not: journalctl --unit earis-console"
    fi
    print_message "open the console in a browser; \`sudo device console code\` prints a new code"
    $COMMAND_LINK console code
}

install_packages() {
    print_message "installing $*"
    apt-get --quiet=2 update
    DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 install --no-install-recommends "$@"
}

install_system_packages() {
    local installed
    installed=$(dpkg-query --show --showformat='${db:Status-Status}\n' "${APT_PACKAGES[@]}" 2>/dev/null |
        grep --count --line-regexp installed) || true
    ((installed == ${#APT_PACKAGES[@]})) || install_packages "${APT_PACKAGES[@]}"
}

# Builds beside the running release, which is not touched until this one is complete.
build_release() {
    print_message "building $release"
    python3 -m venv --system-site-packages "$release" # picamera2 and lgpio come from apt
    local pip=("$release/bin/pip" install --quiet --no-cache-dir --no-deps)
    "${pip[@]}" --only-binary=:all: --ignore-installed --requirement "$SOURCE/deploy/requirements.txt"
    "${pip[@]}" --no-index --no-build-isolation "$SOURCE"
    cp "$SOURCE/deploy/follow_config.py" "$release/"
    sync --file-system "$release"
}

create_user_and_directories() {
    id earis &>/dev/null || useradd --system --user-group --home-dir $STATE --shell /usr/sbin/nologin earis
    id earis-console &>/dev/null ||
        useradd --system --user-group --home-dir $CONSOLE_STATE --shell /usr/sbin/nologin earis-console
    install --directory --group earis --mode 750 $SETTINGS
    install --directory --owner earis --group earis --mode 700 $STATE
    chown --recursive --no-dereference earis:earis $STATE # a new user may have a new uid
}

# The service gets the key as a credential. `sudo device` follows the link, which only root can read through.
create_key() {
    local key=$SETTINGS/roster.key link=$STATE/roster.key
    if [[ -f $link && ! -L $link ]]; then # a roster that was made without the installer
        [[ -e $key ]] || write_atomically $key 600 <$link
        cmp --silent $link $key || exit_with_error "$link and $key differ: move the wrong one away"
    fi
    [[ -e $key ]] || head --bytes 32 /dev/urandom | write_atomically $key 600
    ln --symbolic --force $key $link
}

# Writes standard input to the file $1, with the mode $2.
write_atomically() {
    install --group earis --mode "$2" /dev/stdin "$1.new" && sync "$1.new" && mv "$1.new" "$1"
}

# Stopped while its own config and code are in place, a release locks the pin that it drove.
stop_door() {
    if [[ -f $UNITS/earis.service ]]; then systemctl stop earis-config.path earis.service; fi
}

link_release() {
    ln --symbolic --force --no-dereference "$1" $PREFIX/current
    ln --symbolic --force $PREFIX/current/bin/device $COMMAND_LINK
}

switch_to_release() {
    switch_time=$EPOCHSECONDS
    write_atomically $SETTINGS/door.toml 640 <"$config"
    link_release "$release"
    install --directory $UNITS/earis{,-console}.service.d
    install --mode 644 "$SOURCE"/systemd/earis* $UNITS/
    grep --quiet --line-regexp "$BOOT_LINE" $BOOT/config.txt ||
        printf '\n[all]\n%s\n' "$BOOT_LINE" >>$BOOT/config.txt
    systemctl daemon-reload
    systemctl enable --quiet earis.service
    sync
}

remove_unused_releases() {
    local directory
    for directory in "$PREFIX"/release-*; do
        [[ $directory -ef $PREFIX/current ]] || rm --recursive --force "$directory"
    done
}

finish_install() {
    if [[ $needs_rollback == true ]]; then roll_back_upgrade; fi
    remove_unused_releases
    rm --recursive --force "$work_directory"
}

install_door() {
    require_supported_system
    require_root
    needs_rollback=false
    work_directory=$(mktemp --directory /run/earis-install-XXXXXX) # private, since a config has secrets
    trap finish_install EXIT
    select_config
    if [[ $adds_console == true ]]; then add_console_table; fi
    require_free_space

    install_system_packages
    install --directory $PREFIX
    release=$(mktemp --directory $PREFIX/release-XXXXXX)
    chmod 755 "$release"
    build_release
    run_release_step check-config "$config" ||
        exit_with_error "the new release rejects the config; nothing was changed"
    create_user_and_directories
    create_key

    trap '' HUP INT PIPE TERM # from here on, an interruption would leave the door stopped or untested
    if [[ -d $PREFIX/current && -f $UNITS/earis.service ]]; then
        upgrade_door
    else
        stop_door
        switch_to_release
        run_trial
    fi
    print_message "the door is running: sudo device status"
    print_message "after a first install or a change of pins, reboot to apply the boot-time pin settings"
    if [[ $adds_console == true ]]; then print_console_code; fi
}

uninstall_door() {
    require_root
    if [[ -f $UNITS/earis.service ]]; then systemctl disable --quiet --now earis-config.path earis.service; fi
    rm --recursive --force $UNITS/earis{,-console}.service{,.d} $UNITS/earis-config.{service,path} $PREFIX
    if [[ $(readlink $COMMAND_LINK) == $PREFIX/* ]]; then rm $COMMAND_LINK; fi
    systemctl daemon-reload
    print_message "removed the software"
}

purge_data() {
    rm --recursive --force $SETTINGS $STATE $CONSOLE_STATE $BOOT/earis.txt
    if [[ -f $BOOT/config.txt ]]; then sed --in-place "/^$BOOT_LINE\$/d" $BOOT/config.txt; fi
    if id earis &>/dev/null; then userdel earis; fi
    if id earis-console &>/dev/null; then userdel earis-console; fi
    print_message "erased the people, their key, the config and the boot-time settings: disconnect the relay"
}

parse_install_options() {
    config="" polarity_options=() trial_seconds=15 adds_console=false
    while (($#)); do
        if [[ $1 == --console ]]; then adds_console=true; shift; continue; fi
        [[ ${2:-} ]] || exit_with_usage
        case $1 in
        --config) config=$(realpath --canonicalize-missing -- "$2") ;;
        --relay | --energise-to) polarity_options+=("$1=$2") ;;
        --trial-seconds) trial_seconds=$2 ;;
        *) exit_with_usage ;;
        esac
        shift 2
    done
    [[ $trial_seconds =~ ^[1-9][0-9]{0,2}$ ]] || exit_with_error "--trial-seconds must be from 1 to 999"
}

is_site_server_only() { [[ -d $SITE_SETTINGS && ! -d $SETTINGS && ! -d $PREFIX && ! -d $STATE ]]; }

case "$*" in
--uninstall)
    uninstall_site_server
    is_site_server_only && exit
    uninstall_door
    print_message "kept $STATE, $SETTINGS, and the boot-time pin settings that hold the door locked"
    ;;
--purge)
    if ! is_site_server_only; then
        uninstall_door
        purge_data
    fi
    purge_site_server
    ;;
"--site-server --uninstall" | "--uninstall --site-server") uninstall_site_server ;;
"--site-server --purge" | "--purge --site-server") purge_site_server ;;
--help | -h) echo "$USAGE" ;;
--site-server | "--site-server "*) install_site_server "${@:2}" ;;
*)
    parse_install_options "$@"
    install_door
    ;;
esac
