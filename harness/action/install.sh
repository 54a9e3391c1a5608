#!/usr/bin/env bash
# Puts a release of lockstorm on the PATH of the later steps, and installs Redis if there is none.
set -euo pipefail

harness=$(cd "$(dirname "$0")/.." && pwd)
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$harness/../Cargo.toml")
release=${RELEASE:-$REPOSITORY/releases/download/v$version}
archive="lockstorm-$(uname -m)-linux.tar.gz"

cd "$(mktemp -d -p "$RUNNER_TEMP")"
curl --fail --silent --show-error --location --retry 3 -O "$release/$archive" -O "$release/SHA256SUMS"
sha256sum --check --ignore-missing SHA256SUMS
tar -xzf "$archive"
echo "$PWD/lockstorm/bin" >>"$GITHUB_PATH"
"$harness/scripts/install.sh" server
