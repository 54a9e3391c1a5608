#!/usr/bin/env bash
# Runs the scenarios, exits with their verdict, and names the folder of the reports as an output.
set -euo pipefail

reports=$(mktemp -d -p "$RUNNER_TEMP")
echo "reports=$reports" >>"$GITHUB_OUTPUT"
mapfile -t words < <(grep . <<<"$ARGUMENTS")
exec lockstorm run --out "$reports/runs" --junit "$reports/junit.xml" "${words[@]}" -- "$SCENARIOS"
