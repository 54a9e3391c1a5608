"""The database that all instances share. Run this file to create it, with orders to ship."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

ORDERS = 1000


def connect() -> closing[sqlite3.Connection]:
    db = sqlite3.connect(os.environ["DATABASE"], timeout=30)
    db.execute("PRAGMA synchronous = NORMAL")
    return closing(db)


if __name__ == "__main__":
    with connect() as db, db:
        db.executescript(Path(__file__).with_name("schema.sql").read_text())
        db.executemany("INSERT INTO orders (id) VALUES (?)", [(n,) for n in range(ORDERS)])
