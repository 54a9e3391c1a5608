#!/usr/bin/env bash
# Fuzzes the named targets, or all, for FUZZ_SECONDS each. It needs a C++ compiler, for libFuzzer.
# What it learns stays in target/fuzz/corpus, and an input that fails is written to target/fuzz.
set -euo pipefail
cd "$(dirname "$0")"
out="$PWD/../../target/fuzz"
host=$(rustc --print host-tuple)
coverage=(level=4 inline-8bit-counters pc-table trace-compares)

cp ../../Cargo.lock .
# With --target, build scripts are not instrumented.
RUSTFLAGS="-Cpasses=sancov-module ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}" \
    cargo build --target "$host" --target-dir "$out"

[ $# -gt 0 ] || set -- seeds/*
for target in "${@#seeds/}"; do
    mkdir -p "$out/corpus/$target"
    FUZZ_TARGET=$target "$out/$host/debug/fuzz" -max_total_time="${FUZZ_SECONDS:-120}" \
        -max_len=4096 -timeout=20 -rss_limit_mb=1024 -dict=words.txt -artifact_prefix="$out/$target-" \
        "$out/corpus/$target" "seeds/$target"
done
