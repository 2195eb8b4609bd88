#!/usr/bin/env bash
# Installs the programs that the system tests run, where they are missing.
set -euo pipefail

((EUID == 0)) || { echo "the system tests boot a container, which needs root: sudo make test-system" >&2; exit 1; }

PATH=$PATH:/usr/sbin
for program in arch-test gpg ip mmdebstrap systemd-nspawn mosquitto openssl pgrep shellcheck; do
    if ! command -v $program >/dev/null; then
        # One unreachable source need not matter; if it does, the install says so.
        apt-get --quiet=2 update || true
        DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 install --no-install-recommends \
            arch-test debian-archive-keyring gpg iproute2 mmdebstrap mosquitto openssl procps shellcheck \
            systemd-container
        break
    fi
done

if ! command -v nats-server >/dev/null; then
    # The package would start a server that has no authentication. The link masks its unit.
    ln --symbolic /dev/null /etc/systemd/system/nats-server.service || true
    apt-get --quiet=2 update || true
    DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 install --no-install-recommends nats-server
fi
