#!/bin/sh
# Installs lockstorm from the packaged crates of the committed tree, and runs it in an empty folder.
# It is not optimised, which halves the time and changes nothing else.
set -eu

checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR="$checkout/target/install"

git clone --quiet "$checkout" "$scratch/clone"
cd "$scratch/clone"
rm -rf "$CARGO_TARGET_DIR/package"
# Cargo would take our crates as built from an earlier clone, which it still has, for this one's.
cargo clean --quiet --workspace
cargo package --quiet --workspace --exclude lockstorm-test-redis --no-verify

mkdir "$scratch/crates"
cd "$scratch/crates"
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    name=$(basename "$crate" | sed 's/-[0-9].*//')
    mkdir "$name"
    tar -xzf "$crate" -C "$name" --strip-components=1 --touch
    for file in LICENSE-APACHE LICENSE-MIT README.md; do
        cmp "$name/$file" "$scratch/clone/$file"
    done
    # The registry does not have the sibling crates, so they come from their own packages.
    [ "$name" = lockstorm ] || echo "patch.crates-io.$name.path = \"$PWD/$name\"" >>siblings.toml
done
# This swaps in the siblings, and keeps every other version that the package locked.
cargo fetch --quiet --config siblings.toml --manifest-path lockstorm/Cargo.toml
cargo install --quiet --debug --locked --config siblings.toml --path lockstorm --root "$scratch"
mkdir "$scratch/empty"
cd "$scratch/empty"
rm -rf "$scratch/crates" "$scratch/clone"
../bin/lockstorm run lease-vs-watchdog >../output || { cat ../output && exit 1; }
grep 'mutual_exclusion.*violated (expected).*held' ../output
