#!/usr/bin/env bash
# Installs Debian's Chromium, if there is none.
set -euo pipefail

command -v chromium >/dev/null && exit
((EUID == 0)) || { echo "the browser tests need Chromium: sudo apt install chromium" >&2; exit 1; }
# One unreachable source need not matter; if it does, the install says so.
apt-get --quiet=2 update || true
DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 install --no-install-recommends chromium fonts-dejavu-core
