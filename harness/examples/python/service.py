"""Ships each order once, however often it is asked to. VERSION chooses a mistake or a fix."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection

from flask import Flask, abort
from redis import Redis
from redis.exceptions import LockNotOwnedError

import database

VERSION = os.environ.get("VERSION", "plain")
if VERSION not in ("plain", "no-check", "late-commit", "idempotent", "fenced"):
    raise ValueError(f"there is no version {VERSION!r}")
LEASE_SECONDS = float(os.environ.get("LEASE_SECONDS", "30"))

app = Flask(__name__)
redis = Redis.from_url(os.environ["REDIS_URL"])


@app.get("/health")
def health() -> str:
    redis.ping()
    return "up"


@app.post("/orders/<int:order>/ship")
def ship(order: int) -> str:
    with database.connect() as db:
        if not db.execute("SELECT 1 FROM orders WHERE id = ?", [order]).fetchone():
            abort(404)
        # `with db` is a transaction, which commits when its block ends.
        if VERSION == "late-commit":
            with db:
                with locked(order):
                    shipped = ship_order(db, order)
                if shipped:
                    email_customer()
        else:
            with locked(order), db:
                shipped = ship_order(db, order)
    return "shipped" if shipped else "already shipped"


@contextmanager
def locked(order: int) -> Iterator[None]:
    lock = redis.lock(f"order:{order}", timeout=LEASE_SECONDS, sleep=0.05, blocking_timeout=10)
    if not lock.acquire():
        abort(409, "The order is busy.")
    try:
        yield
    finally:
        try:
            lock.release()
        except LockNotOwnedError:
            app.logger.warning("The lease on order %d ran out", order)


def ship_order(db: Connection, order: int) -> bool:
    token = claim(db, order) if VERSION == "fenced" else None
    if VERSION != "no-check" and is_shipped(db, order):
        return False
    ask_carrier_for_rates()

    if VERSION == "idempotent":
        written = db.execute(
            "INSERT INTO shipments (order_id, idempotency_key) VALUES (?, ?)"
            " ON CONFLICT DO NOTHING",
            [order, f"ship-{order}"],
        )
        return written.rowcount == 1
    if VERSION == "fenced":
        written = db.execute(
            "INSERT INTO shipments (order_id) SELECT id FROM orders WHERE id = ? AND fence = ?",
            [order, token],
        )
        if written.rowcount == 0:
            abort(409, "A later holder has claimed the order.")
        return True
    db.execute("INSERT INTO shipments (order_id) VALUES (?)", [order])
    return True


def claim(db: Connection, order: int) -> int:
    """Shuts out earlier holders. It comes before the check, or one could write in between."""
    token = redis.incr("fencing-token")
    db.execute("UPDATE orders SET fence = max(fence, ?) WHERE id = ?", [token, order])
    db.commit()
    return token


def is_shipped(db: Connection, order: int) -> bool:
    return bool(db.execute("SELECT 1 FROM shipments WHERE order_id = ?", [order]).fetchall())


# These two stand for calls to other services.
def ask_carrier_for_rates() -> None:
    time.sleep(0.5)


def email_customer() -> None:
    time.sleep(0.5)
