#!/usr/bin/env bash
# The part of test.sh that its user runs, in a home that has the packages in dist/.
set -euxo pipefail

[ "$(id -u)" != 0 ]
if command -v cargo; then exit 1; fi
(cd dist && sha256sum --check SHA256SUMS)

works() {
  "$1/bin/lockstorm" run lease-vs-watchdog | grep 'mutual_exclusion.*violated (expected).*held'
  grep -q '^redis v' "$1/share/doc/lockstorm/LICENSE-THIRD-PARTY"
  # shellcheck source=/dev/null
  source "$1/share/bash-completion/completions/lockstorm"
  complete -p lockstorm && complete -r lockstorm
}

mkdir .local
tar -xzf "dist/lockstorm-$(uname -m)-linux.tar.gz" -C .local --strip-components=1
works .local

python3 -m venv venv
venv/bin/pip install --quiet --no-index --find-links dist lockstorm
works venv

# The steps of the GitHub Action, with what a runner gives them.
export RUNNER_TEMP="$HOME" GITHUB_PATH="$HOME/path" GITHUB_OUTPUT="$HOME/output"
RELEASE="file://$HOME/dist" checkout/harness/action/install.sh
PATH="$(cat path):$PATH"
export SCENARIOS="my \$(locks)"
mkdir "$SCENARIOS"
lockstorm init "$SCENARIOS/safety.toml"
ARGUMENTS="" checkout/harness/action/run.sh
status=0
ARGUMENTS=$'--set\ngate.thresholds=["acquired < 1"]\n' checkout/harness/action/run.sh || status=$?
[ $status = 1 ]
reports=$(sed -n '$s/^reports=//p' output)
grep -q '<failure' "$reports/junit.xml"
find "$reports" -name report.html | grep .

echo >>"dist/lockstorm-$(uname -m)-linux.tar.gz"
if RELEASE="file://$HOME/dist" checkout/harness/action/install.sh; then exit 1; fi
