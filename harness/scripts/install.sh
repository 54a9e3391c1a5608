#!/bin/sh
# Installs what is missing of a group of tools, with the system's package manager, saying so first.
#
#   install.sh server        a Redis server: all that an installed lockstorm needs
#   install.sh redis         that and a C compiler: all that the demo and the tests need
#   install.sh dist          Rust for both processors, maturin and zig, which build the packages
#   install.sh dist_test     what tries the packages
#   install.sh peers         the peer libraries' toolchains, Prometheus, Toxiproxy and a browser
#   install.sh bench         GNU time, Toxiproxy, PostgreSQL, Redis 8 and Valkey
#   install.sh toolchains    only the peer libraries' toolchains
#   install.sh dashboards    Node.js, to build the dashboards
#   install.sh cargo_deny    the check of the dependencies
#   install.sh script_linters    shellcheck and actionlint
set -eu

tools="$(cd "$(dirname "$0")/../.." && pwd)/target/tools"

has() { command -v "$1" >/dev/null 2>&1; }

# `sudo -v` asks for a password even where no command needs one, so it comes last.
can_be_root() {
    [ "$(id -u)" = 0 ] || { has sudo && { sudo -n true 2>/dev/null || sudo -v; }; }
}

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
    echo "$1 is missing. As root, this installs it: $line" >&2
    if ! can_be_root; then
        echo "You cannot become root here. Ask for that line to be run, then try again." >&2
        exit 4
    fi
    if [ "$(id -u)" = 0 ]; then sh -c "$line"; else sudo sh -c "$line"; fi
}

redis_package() {
    system_package redis-server valkey valkey redis redis
}

# The server that lockstorm would pick. Ubuntu 22.04 has Redis 6.0, which the lock refuses.
has_recent_redis() {
    server=$(command -v redis-server || command -v valkey-server) && ! "$server" --version | grep -q ' v=[1-6]\.'
}

# Redis for one user, beside cargo and the installed lockstorm, and so on their PATH.
own_redis() {
    home="${XDG_DATA_HOME:-$HOME/.local/share}/lockstorm/redis"
    programs="${CARGO_HOME:-$HOME/.cargo}/bin"
    if ! has micromamba; then
        echo "Put redis-server 7.0 or later on PATH, then try again. Or install micromamba, which needs no root," >&2
        echo "and this script will fetch one with it: https://mamba.readthedocs.io" >&2
        exit 4
    fi
    echo "Installing conda-forge's Redis in $home, with a link in $programs." >&2
    micromamba create -q -y -p "$home" -c conda-forge redis-server=8
    mkdir -p "$programs"
    ln -sf "$home/bin/redis-server" "$programs"
    hash -r
    has_recent_redis || { echo "Put $programs first on PATH, then try again." >&2 && exit 4; }
}

server() {
    if ! has redis-server && ! has valkey-server && can_be_root; then
        redis_package
    fi
    has_recent_redis || { echo "There is no Redis 7.0 or later on PATH." >&2 && own_redis; }
}

c_compiler() {
    has cc || system_package "gcc libc6-dev" gcc gcc build-base gcc
}

go_compiler() {
    has go || system_package golang-go golang go go go
}

node_js() {
    has npm || system_package npm
}

# Takes a Python.
venv_for() {
    "$1" -c 'import ensurepip' 2>/dev/null || system_package python3-venv python3 python python3 python3
}

redis() {
    server
    c_compiler
}

# Takes a folder in target/tools, and the conda-forge packages to put there.
conda_packages() {
    folder=$1 && shift
    if ! has micromamba; then
        echo "$1 comes from conda-forge. Install micromamba, then try again." >&2
        exit 4
    fi
    micromamba create -q -y -p "$tools/$folder" -c conda-forge "$@"
}

# Takes a conda-forge package, the program in it, and that program's name in target/tools/bin.
conda_program() {
    [ -x "$tools/bin/$3" ] && return
    conda_packages "$3" "$1"
    mkdir -p "$tools/bin"
    ln -sf "../$3/bin/$2" "$tools/bin/$3"
}

other_servers() {
    conda_program redis-server=8 redis-server redis-8-server
    conda_program valkey-server valkey-server valkey-server
}

# Takes `server` or `cli`.
toxiproxy() {
    has "toxiproxy-$1" || [ -x "$tools/bin/toxiproxy-$1" ] && return
    go_compiler
    GOBIN="$tools/bin" go install "github.com/Shopify/toxiproxy/v2/cmd/$1@v2.11.0"
    mv "$tools/bin/$1" "$tools/bin/toxiproxy-$1"
}

browser() {
    has chromium || system_package chromium
    node_js
    [ -d "$tools/browser/node_modules/playwright-core" ] ||
        npm install --silent --no-save --prefix "$tools/browser" playwright-core@1.64.1
}

faketime() {
    find /usr/lib /usr/lib64 /usr/local/lib -maxdepth 3 -name libfaketimeMT.so.1 2>/dev/null | grep -q . ||
        system_package libfaketime
}

cargo_deny() {
    conda_program cargo-deny=0.19.0 cargo-deny cargo-deny
}

workflow_linter() {
    conda_program actionlint actionlint actionlint
}

# What the services of docker-compose.yml and their health checks run.
compose_stack() {
    conda_program docker-compose docker-compose docker-compose
    has promtool || system_package prometheus prometheus prometheus prometheus golang-github-prometheus-prometheus
    has wget || system_package wget
    toxiproxy cli
}

dashboards() {
    node_js
}

# Only its programs are needed: the benchmark starts a server of its own. Debian keeps them off the PATH.
postgres() {
    has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ||
        system_package postgresql postgresql-server postgresql postgresql postgresql-server
}

bench() {
    [ -x /usr/bin/time ] || system_package time
    postgres
    other_servers
    toxiproxy server
}

# What builds the peers' drivers.
toolchains() {
    has javac || system_package default-jdk-headless java-devel jdk-openjdk openjdk17-jdk java-devel
    has mvn || system_package maven
    venv_for python3
    go_compiler
    node_js
}

# The feature `toxiproxy` links it, and the lock's TLS test makes its certificates with it.
open_ssl() {
    has pkg-config || system_package pkg-config pkgconf-pkg-config pkgconf pkgconf pkg-config
    pkg-config --exists openssl || system_package libssl-dev openssl-devel openssl openssl-dev libopenssl-devel
    has openssl || system_package openssl
}

# It bundles the Kubernetes schemas, so it needs no cluster.
manifest_validator() {
    has unshare || system_package util-linux
    [ -x "$tools/kubernetes/bin/kubernetes-validate" ] && return
    python3 -m venv "$tools/kubernetes"
    "$tools/kubernetes/bin/pip" install -q kubernetes-validate==1.37.0
}

peers() {
    open_ssl
    toolchains
    workflow_linter
    faketime
    browser
    other_servers
    toxiproxy server
    compose_stack
    manifest_validator
}

# The standard libraries must be of the compiler's own version.
dist() {
    [ -x "$tools/dist/venv/bin/maturin" ] && return
    c_compiler
    venv_for python3
    conda_packages dist rust=1.94.0 rust-std-aarch64-unknown-linux-gnu=1.94.0
    python3 -m venv "$tools/dist/venv"
    "$tools/dist/venv/bin/pip" install -q -r "$tools/../../harness/dist/requirements.txt"
}

# The test's user has only the system's programs.
dist_test() {
    [ -x /usr/bin/redis-server ] || redis_package
    venv_for /usr/bin/python3
    has curl || system_package curl
    conda_program qemu-execve-aarch64 qemu-execve-aarch64 qemu-aarch64
}

script_linters() {
    workflow_linter
    conda_program shellcheck shellcheck shellcheck
}

case "${1:-}" in
server | redis | peers | bench | dashboards | toolchains | cargo_deny | dist | dist_test | script_linters) "$1" ;;
*)
    echo "usage: $0 GROUP. The top of this file lists the groups." >&2
    exit 2
    ;;
esac
