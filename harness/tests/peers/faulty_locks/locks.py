"""Sound locks, and others that each have one flaw: locks.py NAME.

They speak to Redis through a socket, since importing a client library would cost more than the
checks do.
"""

import contextlib
import hashlib
import itertools
import math
import socket
import sys
import threading
import time
import uuid
from collections import defaultdict

from protocol import Attempt, Held, Setup, serve

POLL_SECONDS = 0.02
IF_OWNER = "if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call(%s)"
RELEASE = IF_OWNER % "'del', KEYS[1]"
RENEW = IF_OWNER % "'pexpire', KEYS[1], ARGV[2]"


class Redis(threading.local):
    """A connection for each thread, for commands whose reply is one line."""

    def __init__(self, address: str, database: int) -> None:
        host, _, port = address.rpartition(":")
        self._file = socket.create_connection((host, int(port))).makefile("rwb")
        if database:
            self.succeeds("SELECT", database)

    def succeeds(self, *words: object) -> bool:
        request = "".join(f"${len(str(word))}\r\n{word}\r\n" for word in words)
        self._file.write(f"*{len(words)}\r\n{request}".encode())
        self._file.flush()
        reply = self._file.readline().strip()
        if not reply or reply.startswith(b"-"):
            raise ConnectionError(reply.decode())
        return reply in (b"+OK", b":1")


class Sound:
    """SET NX PX, with a renewal and a release that check the owner."""

    database = 0

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.redis = Redis(setup.redis["addresses"][0], self.database)
        self.ttl_ms = round(setup.ttl * 1000)
        self.wait = math.inf if setup.wait is None else setup.wait
        self.calls = itertools.count(1)

    def acquire(self, attempt: Attempt) -> Held | None:
        key, owner = self.key(attempt.name), self.owner()
        deadline = time.monotonic() + self.wait
        while not self.take(key, owner):
            left = deadline - time.monotonic()
            if left <= 0 or attempt.is_stopped():
                return None
            time.sleep(min(left, POLL_SECONDS))
        done = threading.Event()
        if self.setup.watchdog:
            threading.Thread(target=self.renew, args=(key, owner, done), daemon=True).start()

        def release() -> bool:
            done.set()
            return self.release(key, owner)

        return Held(release)

    def key(self, name: str) -> str:
        return name

    def owner(self) -> str:
        return uuid.uuid4().hex

    def take(self, key: str, owner: str) -> bool:
        return self.redis.succeeds("SET", key, owner, "NX", "PX", self.ttl_ms)

    def renew(self, key: str, owner: str, done: threading.Event) -> None:
        while not done.wait(self.setup.ttl / 3):
            self.redis.succeeds("EVAL", RENEW, 1, key, owner, self.ttl_ms)

    def release(self, key: str, owner: str) -> bool:
        return self.redis.succeeds("EVAL", RELEASE, 1, key, owner)


class OneOwner(Sound):
    """All clients of a process are one owner, whom Redis lets in again."""

    identity = uuid.uuid4().hex

    def owner(self) -> str:
        return self.identity

    def take(self, key: str, owner: str) -> bool:
        again = ("EVAL", RENEW, 1, key, owner, self.ttl_ms)
        return super().take(key, owner) or self.redis.succeeds(*again)


class SoundWithLocalLock(OneOwner):
    """As in Spring Integration: a local lock, which never expires, and then the one in Redis."""

    local: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def take(self, key: str, owner: str) -> bool:
        if not self.local[key].acquire(blocking=False):
            return False
        if not (taken := super().take(key, owner)):
            self.local[key].release()
        return taken

    def release(self, key: str, owner: str) -> bool:
        try:
            return super().release(key, owner)
        finally:
            self.local[key].release()


class NoLock(Sound):
    def take(self, key: str, owner: str) -> bool:
        return True

    def release(self, key: str, owner: str) -> bool:
        return True


class InMemory(Sound):
    owners: dict[str, str] = {}

    def take(self, key: str, owner: str) -> bool:
        return self.owners.setdefault(key, owner) == owner

    def release(self, key: str, owner: str) -> bool:
        return self.owners.pop(key) == owner


class RarelyUnsafe(Sound):
    def acquire(self, attempt: Attempt) -> Held | None:
        return Held(lambda: True) if next(self.calls) % 100 == 0 else super().acquire(attempt)


class FailsToRelease(Sound):
    def release(self, key: str, owner: str) -> bool:
        if next(self.calls) > 3:
            raise ConnectionError("the pool is exhausted")
        return super().release(key, owner)


class RoundsTtlDown(Sound):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.ttl_ms = math.floor(setup.ttl) * 1000


class RoundsWaitDown(Sound):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if setup.wait is not None:
            self.wait = math.floor(setup.wait)


class RoundsUp(Sound):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.ttl_ms = math.ceil(setup.ttl) * 1000
        if setup.wait is not None:
            self.wait = math.ceil(setup.wait)


class WatchdogDies(Sound):
    def renew(self, key: str, owner: str, done: threading.Event) -> None:
        with contextlib.suppress(ConnectionError):
            super().renew(key, owner, done)


class NeverReleases(Sound):
    def release(self, key: str, owner: str) -> bool:
        return True


class NeverReleasesPrefixedKey(NeverReleases):
    def key(self, name: str) -> str:
        return f"app:{name}"


class HashesItsKey(Sound):
    def key(self, name: str) -> str:
        return hashlib.sha256(name.encode()).hexdigest()


class NeverReleasesHashedKey(NeverReleases, HashesItsKey):
    pass


class NeverReleasesInOtherDatabase(NeverReleases):
    database = 3


class NeverRenews(Sound):
    def renew(self, key: str, owner: str, done: threading.Event) -> None:
        pass


class NeverExpires(Sound):
    def take(self, key: str, owner: str) -> bool:
        return self.redis.succeeds("SET", key, owner, "NX")


class ReleasesUnchecked(Sound):
    def release(self, key: str, owner: str) -> bool:
        return self.redis.succeeds("DEL", key)


class StopsWorking(Sound):
    def acquire(self, attempt: Attempt) -> Held | None:
        if next(self.calls) > 3:
            time.sleep(POLL_SECONDS)
            raise ConnectionError("the pool is exhausted")
        return super().acquire(attempt)


class AlwaysBusy(Sound):
    def acquire(self, attempt: Attempt) -> Held | None:
        return None


class BusyAfterItsFirstCycle(Sound):
    def take(self, key: str, owner: str) -> bool:
        return next(self.calls) == 1 and super().take(key, owner)


class GivesUpEarly(Sound):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.wait /= 10


class Starves(Sound):
    """For each key, only the first client of a process to ask is ever served."""

    served: dict[str, int] = {}

    def take(self, key: str, owner: str) -> bool:
        client = threading.get_ident()
        return self.served.setdefault(key, client) == client and super().take(key, owner)


if __name__ == "__main__":
    name = sys.argv[1]
    serve({"driver": name, "version": "1", "can": ["watchdog"]}, globals()[name])
