#!/bin/sh
# Starts the database in the background, in the folder given, and waits until it is ready.
set -eu

java @jvm.options orders.Database "$1" >"$1/database.log" 2>&1 &
until [ -f "$1/database.properties" ]; do
  if ! kill -0 $! 2>/dev/null; then
    cat "$1/database.log" >&2
    exit 1
  fi
  sleep 0.1
done
