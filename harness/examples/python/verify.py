"""Exits 0 if no order was shipped twice, 1 if one was, and 2 if it cannot tell."""

import sys

import database


def verify() -> int:
    with database.connect() as db:
        counts = db.execute("SELECT order_id, count(*) FROM shipments GROUP BY order_id").fetchall()
    if not counts:
        print("no order was shipped")
        return 2
    repeated = [(order, times) for order, times in counts if times > 1]
    for order, times in repeated:
        print(f"order {order} was shipped {times} times")
    if repeated:
        return 1
    print(f"{len(counts)} orders were shipped, each once")
    return 0


if __name__ == "__main__":
    sys.exit(verify())
