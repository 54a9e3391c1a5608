#!/usr/bin/env bash
# Tries the packages in target/dist as a user who is not root and has no Rust.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools="$PWD/target/tools"
# The other user may have no way into this one's TMPDIR.
home=$(mktemp -d -p /tmp)
trap 'rm -rf "$home"' EXIT
mkdir "$home/checkout"
cp -r target/dist "$home"
cp -r --parents Cargo.toml harness/{action,scripts,dist} "$home/checkout"

become=()
if [ "$(id -u)" = 0 ]; then
  chown -R 65534:65534 "$home"
  become=(setpriv --reuid=65534 --regid=65534 --clear-groups)
fi
(cd "$home" && "${become[@]}" env -i HOME="$home" PATH=/usr/bin:/bin checkout/harness/dist/as-user.sh)

# The other processor's program starts under qemu, from its archive and from its wheel.
mkdir "$home/arm"
tar -xzf target/dist/lockstorm-aarch64-linux.tar.gz -C "$home/arm"
python3 -m zipfile --extract target/dist/*aarch64.whl "$home/arm"
cmp "$home/arm/lockstorm/bin/lockstorm" "$home"/arm/*.data/scripts/lockstorm
"$tools/bin/qemu-aarch64" -L "$tools/qemu-aarch64/aarch64-conda-linux-gnu/sysroot" \
  "$home/arm/lockstorm/bin/lockstorm" validate lease-vs-watchdog
