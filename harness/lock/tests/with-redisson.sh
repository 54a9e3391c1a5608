#!/usr/bin/env bash
# Runs the lock's tests that `make test` leaves out: those beside the real Redisson, and those of
# the optional features. It needs Java, Maven and openssl.
set -euo pipefail
cd "$(dirname "$0")/../../.."

jars="$PWD/target/redisson-jars"
rm -rf "$jars"
mvn -q -B -f harness/drivers/redisson/pom.xml dependency:copy-dependencies -DoutputDirectory="$jars"
REDISSON_CLASSPATH="$jars/*" cargo test --locked --package lockstorm-lock --all-features --test redis -- \
    --include-ignored --test-threads=2 redisson:: metrics:: access::
