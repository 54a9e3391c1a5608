#!/usr/bin/env bash
# Installs and runs each driver's linter, formatter and type checker: all of them, or those named.
# It works on copies under target/, so that no build output lands beside the sources.
set -euo pipefail

drivers=$(cd "$(dirname "$0")" && pwd)
work="$drivers/../../target/driver-lint"

lint_redis-py() {
  # The tests' faulty locks are built on this driver's protocol.py.
  cp "$drivers/../tests/peers/faulty_locks/locks.py" faulty_locks.py
  [ -x venv/bin/python ] || python3 -m venv venv
  venv/bin/pip install --quiet -r requirements.txt ruff==0.17.8 mypy==2.5.0
  venv/bin/ruff check --isolated --line-length 100 --select E,F,W,I,B,UP,SIM,RET,N,ANN \
    --ignore ANN401 ./*.py
  venv/bin/ruff format --isolated --line-length 100 --diff ./*.py
  # redis-py leaves some of its own methods without annotations.
  venv/bin/mypy --strict --untyped-calls-exclude redis ./*.py
}

lint_redis-semaphore() {
  "$drivers/../scripts/lint-javascript.sh"
}

lint_redsync() {
  diff <(gofmt -d .) /dev/null
  go mod tidy -diff
  go vet .
}

lint_redisson() {
  mvn -q -B dependency:copy-dependencies
  # Without `classfile`, which is about annotations in the libraries' jars.
  javac -Xlint:all,-classfile -Werror -cp 'target/dependency/*' -d target/classes ./*.java
}

lint_rslock() {
  cp Cargo.toml.in Cargo.toml
  cp Cargo.lock.in Cargo.lock
  cargo fmt --check
  cargo clippy --quiet --locked --target-dir target -- -D warnings
}

[ $# -gt 0 ] || set -- redis-py redis-semaphore redsync redisson rslock
for driver in "$@"; do
  echo "Linting $driver"
  mkdir -p "$work/$driver"
  cp "$drivers/$driver"/* "$work/$driver"
  (cd "$work/$driver" && "lint_$driver")
done
