#!/usr/bin/env bash
# Installs and runs each driver's linter, formatter and type checker: all of them, or those named.
# The tests' programs that use other lock libraries, and the examples, are checked in the same way.
# It works on copies under target/, so that no build output lands beside the sources.
set -euo pipefail

drivers=$(cd "$(dirname "$0")" && pwd)
work="$drivers/../../target/driver-lint"

# Arguments go to the type checker.
python_sources() {
  [ -x venv/bin/python ] || python3 -m venv venv
  venv/bin/pip install --quiet -r requirements.txt ruff==0.17.8 mypy==2.5.0
  venv/bin/ruff check --isolated --line-length 100 --select E,F,W,I,B,UP,SIM,RET,N,ANN \
    --ignore ANN401 ./*.py
  venv/bin/ruff format --isolated --line-length 100 --diff ./*.py
  # redis-py leaves some of its own methods without annotations.
  venv/bin/mypy --strict --untyped-calls-exclude redis "$@" ./*.py
}

javascript_sources() {
  "$drivers/../scripts/lint-javascript.sh"
}

# Arguments are the files, if they are not at the top of the folder.
java_sources() {
  [ $# -gt 0 ] || set -- ./*.java
  rm -rf target/dependency
  mvn -q -B dependency:copy-dependencies
  # Without `classfile`, which is about annotations in the libraries' jars.
  javac -Xlint:all,-classfile -Werror -cp 'target/dependency/*' -d target/classes "$@"
}

lint_redis-py() {
  # The tests' faulty locks are built on this driver's protocol.py.
  cp "$drivers/../tests/peers/faulty_locks/locks.py" faulty_locks.py
  python_sources
}

lint_redis-semaphore() {
  cp "$drivers"/node/* .
  javascript_sources
}

lint_node-redlock() {
  cp "$drivers"/node/* .
  npm install --silent --ignore-scripts --no-audit
  # The package's `exports` hide the types that it ships, so the checker is shown them.
  cp node_modules/redlock/dist/index.d.ts node_modules/redlock/dist/esm/
  javascript_sources
}

lint_redsync() {
  diff <(gofmt -d .) /dev/null
  go mod tidy -diff
  go vet .
}

lint_redisson() {
  cp "$drivers"/java/* .
  java_sources
}

lint_spring-integration() {
  cp "$drivers"/java/* .
  java_sources
}

lint_rslock() {
  cp Cargo.toml.in Cargo.toml
  cp Cargo.lock.in Cargo.lock
  cargo fmt --check
  cargo clippy --quiet --locked --target-dir target -- -D warnings
}

lint_shedlock() { java_sources; }

# The library has no annotations.
lint_python-redis-lock() { python_sources --ignore-missing-imports; }

lint_bullmq() { javascript_sources; }

lint_orders() { python_sources; }

lint_python-example() { python_sources; }

lint_dist() { python_sources; }

lint_spring-example() { java_sources src/main/java/orders/*.java; }

[ $# -gt 0 ] || set -- redis-py redis-semaphore node-redlock redsync redisson spring-integration \
  rslock shedlock python-redis-lock bullmq orders python-example spring-example dist
for driver in "$@"; do
  echo "Linting $driver"
  mkdir -p "$work/$driver"
  sources="$drivers/$driver"
  [ -d "$sources" ] || sources="$drivers/../tests/peers/foreign_locks/$driver"
  [ -d "$sources" ] || sources="$drivers/../examples/${driver%-example}"
  [ -d "$sources" ] || sources="$drivers/../$driver"
  # Without what a build in place has left there.
  tar -C "$sources" --exclude=./{target,venv,lockstorm-runs} -c . | tar -C "$work/$driver" -x
  (cd "$work/$driver" && "lint_$driver")
done
