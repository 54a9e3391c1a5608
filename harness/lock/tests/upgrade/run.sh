#!/usr/bin/env bash
# Runs this lock beside a build of the first release, which it takes from the git history.
set -euo pipefail
cd "$(dirname "$0")/../../../.."

release=3472497
# Inside this checkout, cargo would take the release's crates for members of its workspace.
crate=$(mktemp -d)
trap 'rm -rf "$crate"' EXIT
mkdir "$crate/released"
git archive "$release" | tar -x -C "$crate/released"

cat >"$crate/Cargo.toml" <<MANIFEST
[package]
name = "upgrade"
edition = "2024"

[[test]]
name = "upgrade"
path = "$PWD/harness/lock/tests/upgrade/upgrade.rs"

[dev-dependencies]
lockstorm-lock = { path = "$PWD/harness/lock", default-features = false }
lockstorm-test-redis = { path = "$PWD/harness/test-redis" }
released = { package = "lockstorm-lock", path = "released/harness/lock", default-features = false }
redis = { version = "1", default-features = false }
tokio = { version = "1", features = ["rt-multi-thread"] }

[profile.dev]
debug = false

[workspace]
exclude = ["released"]
MANIFEST
cp Cargo.lock "$crate"

export CARGO_TARGET_DIR="$PWD/target"
rustfmt --edition 2024 --check harness/lock/tests/upgrade/upgrade.rs
cargo clippy --manifest-path "$crate/Cargo.toml" --tests -- -D warnings
cargo test --manifest-path "$crate/Cargo.toml" -- --test-threads=2
