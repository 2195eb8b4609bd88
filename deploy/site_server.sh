# shellcheck shell=bash
# Installs or removes a site's server, on any Linux host with systemd. Sourced by install.sh.

readonly SITE_SETTINGS=/etc/earis-site SITE_STATE=/var/lib/earis-site SITE_UNIT=earis-site.service
readonly SITE_START_TIMEOUT_SECONDS=60

# Debian's package enables and starts a server that has no authentication. One that exists is left alone.
mask_packaged_server() {
    case $(systemctl show nats-server.service --value --property LoadState) in
    not-found) systemctl mask --quiet nats-server.service ;;
    masked) ;;
    *) exit_with_error "this host has a nats-server.service: link its program into /usr/local/bin" ;;
    esac
}

install_site_packages() {
    local packages=()
    command -v nats-server >/dev/null || packages+=(nats-server)
    command -v ip >/dev/null && command -v ss >/dev/null || packages+=(iproute2)
    python3 -I -c 'import cryptography' 2>/dev/null || packages+=(python3-cryptography)
    if ((${#packages[@]})); then
        command -v apt-get >/dev/null ||
            exit_with_error "this host has no apt-get: install ${packages[*]}, then run this again"
        if [[ ${packages[0]} == nats-server ]]; then mask_packaged_server; fi
        install_packages "${packages[@]}"
    fi
    python3 -I -c 'import tomllib' 2>/dev/null || exit_with_error "--site-server needs Python 3.11 or later"
}

wait_for_site_server() {
    local start_time=$SECONDS pid port
    port=$(sed --quiet 's/^PORT=//p' $SITE_SETTINGS/listener.env)
    while ((SECONDS - start_time < SITE_START_TIMEOUT_SECONDS)) && systemctl is-active --quiet $SITE_UNIT; do
        pid=$(systemctl show $SITE_UNIT --value --property MainPID)
        [[ $(ss --listening --tcp --processes "sport = :$port") == *"pid=$pid,"* ]] && return
        sleep 0.2
    done
    journalctl --sync
    journalctl --unit $SITE_UNIT --lines 10 --output cat --no-pager >&2
    exit_with_error "the site server did not start; the lines above are from: journalctl --unit earis-site"
}

install_site_server() {
    local options=() PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin # as systemd searches
    while (($#)); do
        [[ $1 =~ ^--(address|port)$ && ${2:-} ]] || exit_with_usage
        options+=("$1=$2")
        shift 2
    done
    require_root
    install_site_packages
    run_script site_server_setup.py $SITE_SETTINGS $SITE_STATE "${options[@]}"

    id earis-site &>/dev/null ||
        useradd --system --user-group --home-dir $SITE_STATE --shell /usr/sbin/nologin earis-site
    # The server reads these, and never the server file.
    local readable_paths=("$SITE_SETTINGS"{,/nats-server.conf,/certificate.pem,/key.pem})
    chgrp earis-site "${readable_paths[@]}"
    chmod g=rX "${readable_paths[@]}"
    install --mode 644 "$SOURCE/systemd/site/$SITE_UNIT" "$UNITS/"
    systemctl daemon-reload
    systemctl enable --quiet $SITE_UNIT
    systemctl restart $SITE_UNIT
    wait_for_site_server

    print_message "the site server is running"
    if [[ -f $SITE_SETTINGS/server.toml ]]; then
        print_message "for a new site, copy $SITE_SETTINGS/server.toml (a secret) to the first door, and run:"
        print_message "  sudo device site create NAME --server-file FILE"
    fi
}

uninstall_site_server() {
    require_root
    [[ -f $UNITS/$SITE_UNIT ]] || return 0
    systemctl disable --quiet --now $SITE_UNIT
    rm --recursive --force "$UNITS"/earis-site.service{,.d}
    systemctl daemon-reload
    print_message "removed the site server's unit; its keys and store stay until --purge"
}

purge_site_server() {
    uninstall_site_server >/dev/null
    if id earis-site &>/dev/null; then userdel earis-site; fi
    [[ -e $SITE_SETTINGS || -e $SITE_STATE ]] || return 0
    rm --recursive --force $SITE_SETTINGS $SITE_STATE
    print_message "removed the site server, and erased its keys and store"
}
