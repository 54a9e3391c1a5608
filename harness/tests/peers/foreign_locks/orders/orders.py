"""Ships orders under redis-py's lock: as an HTTP service, a queue's consumer or a scheduler.

It checks whether an order is shipped, works, and then writes. So a lost lease ships it twice.
"""

import json
import os
import sys
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import redis
from redis.cluster import RedisCluster
from redis.sentinel import Sentinel

LEASE = float(os.environ.get("LEASE", "0.5"))
WORK = float(os.environ.get("WORK", "0.15"))
CLIENT = os.environ.get("CLIENT", "plain")
SHIPMENTS = Path(os.environ["LOCKSTORM_DIR"]) / "shipments"
RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end"


def addresses(variable: str) -> list[tuple[str, int]]:
    pairs = (address.split(":") for address in os.environ[variable].split(","))
    return [(host, int(port)) for host, port in pairs]


def connect() -> Any:
    if CLIENT == "sentinel":
        return Sentinel(addresses("REDIS_SENTINELS")).master_for(os.environ["REDIS_PRIMARY_NAME"])
    if CLIENT == "cluster":
        return RedisCluster.from_url(os.environ["REDIS_URL"])
    if CLIENT == "quorum":
        return [redis.Redis(host, port) for host, port in addresses("REDIS_NODES")]
    return redis.Redis.from_url(os.environ["REDIS_URL"])


@contextmanager
def on_quorum(nodes: list[Any], name: str) -> Iterator[None]:
    has_majority = False
    while not has_majority:
        token = str(uuid.uuid4())
        grants = [node.set(name, token, nx=True, px=int(LEASE * 1000)) for node in nodes]
        has_majority = grants.count(True) > len(nodes) / 2
        if has_majority:
            yield
        for node in nodes:
            node.eval(RELEASE, 1, name, token)
        time.sleep(0.02)


def shipped() -> list[str]:
    return SHIPMENTS.read_text().split() if SHIPMENTS.exists() else []


def ship(client: Any, order: str) -> None:
    name = f"order:{order}"
    lock = on_quorum(client, name) if CLIENT == "quorum" else client.lock(name, LEASE, 0.02)
    with suppress(redis.exceptions.LockNotOwnedError), lock:
        if order not in shipped():
            time.sleep(WORK)
            with SHIPMENTS.open("a") as file:
                file.write(f"{order}\n")


def serve(client: Any) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200 if self.path == "/health" else 404)
            self.end_headers()

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            print(json.dumps({"path": self.path, "body": body, **self.headers}), flush=True)
            self.send_response_only(self.status())
            self.end_headers()

        def status(self) -> int:
            if not self.path.startswith("/orders/"):
                return 404
            try:
                ship(client, self.path.split("/")[2])
            except redis.RedisError:
                return 503
            return 200

    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


def verify() -> None:
    twice = [order for order, count in Counter(shipped()).items() if count > 1]
    print("\n".join(f"order {order} was shipped twice" for order in twice))
    sys.exit(1 if twice else 0)


match sys.argv[1]:
    case "serve":
        serve(connect())
    case "consume":
        queue = connect()
        while True:
            for _, order in filter(None, [queue.blpop("orders", 1)]):
                ship(queue, order.decode())
    case "consume_reliably":
        # A job is due again after a while, unless it was done.
        queue = connect()
        while True:
            for order in queue.smembers("due"):
                if queue.set(b"taken:" + order, 1, nx=True, ex=int(os.environ["VISIBILITY"])):
                    ship(queue, order.decode())
                    queue.srem("due", order)
            time.sleep(0.02)
    case "enqueue_once":
        with SHIPMENTS.with_name("orders").open("a") as orders:
            orders.write(f"{sys.argv[2]}\n")
        connect().sadd("due", sys.argv[2])
    case "verify_all":
        missing = set(SHIPMENTS.with_name("orders").read_text().split()) - set(shipped())
        sys.exit(f"order {min(missing)} was never shipped" if missing else 0)
    case "enqueue":
        connect().rpush("orders", sys.argv[2], sys.argv[2])
    case "schedule":
        scheduler = connect()
        while True:
            ship(scheduler, str(len(set(shipped()))))
    case _:
        verify()
