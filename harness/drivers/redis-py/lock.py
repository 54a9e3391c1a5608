"""redis-py's Lock. Replace `connect` and `Locks` to test your own code."""

import sys
import threading
import time
from typing import Any

import redis
from redis.cluster import ClusterNode, RedisCluster
from redis.exceptions import LockError, RedisError
from redis.lock import Lock
from redis.sentinel import Sentinel

from protocol import Attempt, BadInputError, Held, Setup, serve

HELLO: dict[str, object] = {
    "driver": "redis-py",
    "version": redis.__version__,
    "can": ["watchdog", "loss_notice"],
    "topologies": ["single", "replicated", "sentinel", "cluster"],
    "options": ["retry_delay", "tries", "timeout", "from_url"],
}


def connect(setup: Setup) -> Any:
    server = setup.redis
    addresses = [split(address) for address in server["addresses"]]
    settings: dict[str, Any] = {
        "username": server["username"],
        "password": server["password"],
        # A full pool raises. Each client may be renewing while it releases.
        "max_connections": max(100, 2 * setup.clients),
    }
    if (timeout := setup.duration("timeout")) is not None:
        settings |= {"socket_timeout": timeout, "socket_connect_timeout": timeout}

    def remap(address: tuple[str, int]) -> tuple[str, int]:
        named = f"{address[0]}:{address[1]}"
        return split(server["address_map"].get(named, named))

    class MappedSentinel(Sentinel):
        def discover_master(self, service_name: str) -> tuple[str, int]:
            return remap(super().discover_master(service_name))

    if setup.flag("from_url"):
        if server["topology"] in ("sentinel", "cluster"):
            raise BadInputError("from_url is for the single and replicated topologies")
        # Unlike Redis(host, port), such a client never resends a command.
        scheme = "rediss" if server["tls"] else "redis"
        url = f"{scheme}://{server['addresses'][0]}/{server['database']}"
        return redis.Redis.from_url(url, **settings)
    settings["ssl"] = server["tls"]
    if server["topology"] == "cluster":
        seeds = [ClusterNode(*address) for address in addresses]
        return RedisCluster(startup_nodes=seeds, address_remap=remap, **settings)
    settings["db"] = server["database"]
    if server["topology"] == "sentinel":
        sentinel = MappedSentinel(addresses, sentinel_kwargs={"ssl": server["tls"]})
        return sentinel.master_for(server["primary_name"], **settings)
    return redis.Redis(*addresses[0], **settings)


def split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


class Locks:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.client = connect(setup)
        delay, tries = setup.duration("retry_delay"), setup.count("tries")
        self.sleep = 0.1 if delay is None else delay
        self.wait = setup.wait
        if self.wait is not None and tries is not None:
            # The library counts time, not tries.
            self.wait = min(self.wait, (tries - 0.5) * self.sleep)

    def acquire(self, attempt: Attempt) -> Held | None:
        lock = self.client.lock(
            attempt.name,
            timeout=self.setup.ttl,
            sleep=self.sleep,
            thread_local=False,  # The renewing thread needs the token.
        )
        if not lock.acquire(blocking=self.wait != 0, blocking_timeout=self.wait):
            return None
        done = threading.Event()
        if self.setup.watchdog:
            threading.Thread(target=self.renew, args=(lock, attempt, done), daemon=True).start()

        def release() -> bool:
            done.set()
            try:
                lock.release()
            except LockError:
                return False
            return True

        return Held(release)

    def renew(self, lock: Lock, attempt: Attempt, done: threading.Event) -> None:
        """The library has no watchdog, so this is the thread that its users write."""
        ttl = self.setup.ttl
        expires = time.monotonic() + ttl
        warning: threading.Timer | None = None
        while not done.wait(ttl / 3 if warning is None else ttl / 20):
            sent = time.monotonic()
            # Unless a renewal succeeds, the work gets a tenth of the ttl in which to stop.
            if warning is None:
                warning = threading.Timer(expires - ttl / 10 - sent, attempt.lost)
                warning.start()
            try:
                lock.reacquire()
            except LockError:
                attempt.lost()
                return
            except RedisError as error:
                print(f"renewal failed: {error}", file=sys.stderr)
                continue
            warning.cancel()
            attempt.renewed(expires - time.monotonic())
            warning, expires = None, sent + ttl


if __name__ == "__main__":
    serve(HELLO, Locks)
