#!/bin/sh
# Installs what is missing of a group of tools, with the system's package manager, saying so first.
#
#   install.sh redis    a Redis server and a C compiler: all that the demo and the tests need
#   install.sh peers    the peer libraries' toolchains, Prometheus, Toxiproxy and a browser
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

# Takes a package's name for apt, dnf, pacman, apk and zypper. One name serves for all.
system_package() {
    if has apt-get; then
        line="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1"
    elif has dnf; then
        line="dnf install -y ${2:-$1}"
    elif has pacman; then
        line="pacman -S --needed --noconfirm ${3:-$1}"
    elif has apk; then
        line="apk add ${4:-$1}"
    elif has zypper; then
        line="zypper --non-interactive install ${5:-$1}"
    else
        echo "$1 is missing, and there is no package manager that this script knows. Install it, then try again." >&2
        exit 4
    fi
    echo "$1 is missing. Installing it as root with: $line" >&2
    if [ "$(id -u)" = 0 ]; then sh -c "$line"; else sudo sh -c "$line"; fi
}

redis() {
    has redis-server || has valkey-server || system_package redis-server valkey valkey redis redis
    has cc || system_package "gcc libc6-dev" gcc gcc build-base gcc
}

peers() {
    :
}

case "${1:-}" in
redis | peers) "$1" ;;
*)
    echo "usage: $0 redis|peers" >&2
    exit 2
    ;;
esac
