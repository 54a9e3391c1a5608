"""Two workers that update one invoice under python-redis-lock.

Usage: invoices.py HOST:PORT within-lease|outlived-lease|auto-renewal. Prints what it did as JSON.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field

import redis
import redis_lock

NAME = "invoice:42"
LONG_LEASE_S = 30


@dataclass
class Account:
    keys: list[str] = field(default_factory=lambda: [f"lock:{NAME}"])
    granted: int = 0
    refused: int = 0
    outlived: int = 0
    overlaps: int = 0
    held_past_ttl: int = 0


class Invoices:
    def __init__(self, address: str) -> None:
        self.client = redis.Redis.from_url(f"redis://{address}")
        self.account = Account()
        self.running = 0
        self.counting = threading.Lock()

    def update(self, work: Callable[[], object], expire: int, auto_renewal: bool = False) -> None:
        lock = redis_lock.Lock(self.client, NAME, expire=expire, auto_renewal=auto_renewal)
        if not lock.acquire(blocking=False):
            with self.counting:
                self.account.refused += 1
            lock.acquire()
        started = time.monotonic()
        with self.counting:
            self.account.granted += 1
            self.account.overlaps += self.running > 0
            self.running += 1
        work()
        with self.counting:
            self.running -= 1
            self.account.held_past_ttl += time.monotonic() - started > expire
        try:
            lock.release()
        except redis_lock.NotAcquired:
            with self.counting:
                self.account.outlived += 1


def together(*workers: Callable[[], None]) -> None:
    with ThreadPoolExecutor(len(workers)) as threads:
        for running in [threads.submit(worker) for worker in workers]:
            running.result()


def within_lease(invoices: Invoices) -> None:
    def worker() -> None:
        for _ in range(10):
            invoices.update(lambda: time.sleep(0.1), LONG_LEASE_S)
            time.sleep(0.02)

    together(worker, worker)


def outlived_lease(invoices: Invoices) -> None:
    """The first holder works until the second has the lock, and releases during that hold."""
    first_entered, second_entered, first_left = (threading.Event() for _ in range(3))

    def work(entered: threading.Event, awaited: threading.Event) -> None:
        entered.set()
        awaited.wait()
        time.sleep(0.1)

    def first() -> None:
        invoices.update(lambda: work(first_entered, second_entered), expire=1)
        first_left.set()

    def second() -> None:
        first_entered.wait()
        # An expiry wakes no waiter, which asks again only after its own `expire`.
        invoices.update(lambda: work(second_entered, first_left), expire=2)

    together(first, second)


def auto_renewal(invoices: Invoices) -> None:
    """The first holder works for longer than its lease, and the second waits all that time."""
    entered = threading.Event()

    def long_work() -> None:
        entered.set()
        time.sleep(2.3)

    def second() -> None:
        entered.wait()
        invoices.update(lambda: time.sleep(0.1), expire=2, auto_renewal=True)

    together(lambda: invoices.update(long_work, expire=2, auto_renewal=True), second)


RUNS = {
    "within-lease": within_lease,
    "outlived-lease": outlived_lease,
    "auto-renewal": auto_renewal,
}

if __name__ == "__main__":
    service = Invoices(sys.argv[1])
    RUNS[sys.argv[2]](service)
    print(json.dumps(asdict(service.account)))
