"""Version 1 of lockstorm's driver protocol, with a thread for each client.

Nothing here knows the lock library. To test your own lock, edit lock.py.
"""

import json
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

FLUSH_SECONDS = 0.005


class BadInputError(Exception):
    """The scenario is to blame."""


@dataclass(frozen=True)
class Setup:
    """The `setup` message, with times in seconds."""

    clients: int
    redis: dict[str, Any]
    wait: float | None  # None: as long as it takes. 0: one attempt.
    watchdog: bool
    ttl: float
    options: dict[str, Any]

    def duration(self, option: str) -> float | None:
        value = self.options.get(option)
        if value is not None and (type(value) not in (int, float) or value < 0):
            raise BadInputError(f'{option} must be a duration such as "10ms"')
        return None if value is None else value / 1000

    def count(self, option: str) -> int | None:
        value: int | None = self.options.get(option)
        if value is not None and (type(value) is not int or value < 1):
            raise BadInputError(f"{option} must be a whole number from 1 up")
        return value

    def flag(self, option: str) -> bool:
        value = self.options.get(option, False)
        if not isinstance(value, bool):
            raise BadInputError(f"{option} must be true or false")
        return value


class Held(NamedTuple):
    """A grant. `release` returns False if the lock was no longer this client's."""

    release: Callable[[], bool]
    token: int | None = None


class Attempt:
    """One call for a lock. Any thread may report on its hold."""

    def __init__(self, client: "Client", name: str) -> None:
        self.name = name
        self.is_lost = False
        self._client = client

    def lost(self) -> None:
        self.is_lost = True
        self._client.wake.set()

    def renewed(self, seconds_left: float) -> None:
        if self._client.holding is self:
            self._client.step("renewed", max(0, int(seconds_left * 1e9)))

    def is_stopped(self) -> bool:
        """Whether `stop` has come, so that an acquire can give up between commands."""
        return self._client.stopped


class Locks(Protocol):
    def acquire(self, attempt: Attempt) -> Held | None:
        """Returns None if the lock is busy. Runs on the client's own thread."""


def now() -> int:
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


class Output:
    """The protocol's side of standard output."""

    def __init__(self) -> None:
        self.live = False
        self._file = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # A stray print goes to the log.
        self._steps: list[tuple[int, str, int, object]] = []
        self._stamping = threading.Lock()
        self._writing = threading.Lock()

    def send(self, **message: object) -> None:
        self._file.write(json.dumps(message, separators=(",", ":")) + "\n")
        self._file.flush()

    def step(self, client: int, name: str, detail: object) -> int:
        with self._stamping:
            at = now()
            self._steps.append((client, name, at, detail))
        if self.live:
            self.flush()
        return at

    def flush(self) -> None:
        with self._writing:
            with self._stamping:
                steps, self._steps, at = self._steps, [], now()
            self.send(type="steps", now_ns=at, steps=steps)

    def keep_flushing(self) -> None:
        while True:
            self.flush()
            time.sleep(FLUSH_SECONDS)


class Client:
    """One owner, which runs its jobs in order."""

    def __init__(self, number: int, setup: dict[str, Any], locks: Locks, output: Output) -> None:
        self.jobs: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self.wake = threading.Event()
        self.holding: Attempt | None = None
        self.stopped = False
        self._number, self._locks, self._output = number, locks, output
        self._prefix: str = setup["prefix"]
        self._aborts: bool = setup["lock"]["on_loss"] == "abort"

    def step(self, name: str, detail: object = None) -> int:
        return self._output.step(self._number, name, detail)

    def stop(self) -> None:
        self.stopped = True
        self.wake.set()

    def run(self) -> None:
        try:
            self._run_jobs()
        except BaseException:
            traceback.print_exc()
            os._exit(1)  # A client that died alone would look like one that waits.

    def _run_jobs(self) -> None:
        while True:
            _, key, due, think, hold, depth, work = self.jobs.get()
            self._sleep(max(now() + think, due), lambda: self.stopped)
            if self.stopped:
                return
            self._attempt(Attempt(self, f"{self._prefix}{key}"), hold, depth, work)

    def _attempt(self, attempt: Attempt, hold: int, depth: int, work: str) -> None:
        grants: list[Held] = []
        ending: tuple[str, str | None] = ("refused", None)
        self.step("ask")
        try:
            while len(grants) < depth and (held := self._locks.acquire(attempt)):
                grants.append(held)
        except Exception as error:
            ending = ("error", describe(error))
        if len(grants) < depth or self.stopped:
            release(grants)
            if self.stopped and ending[0] != "error":
                ending = ("cancelled", None)
        else:
            entered = self.step("enter", grants[0].token)
            self.holding = attempt
            self.step(self._hold(attempt, None if work == "hang" else entered + hold))
            self.holding = None
            ending = ("kept", None) if work == "forget" else release(grants)
        self.step(*ending)

    def _hold(self, attempt: Attempt, until: int | None) -> str:
        def over() -> bool:
            return until is None and self.stopped

        self._sleep(until, lambda: attempt.is_lost or over())
        if attempt.is_lost:
            self.step("lost")
            if self._aborts:
                return "abort"
            self._sleep(until, over)
        return "exit"

    def _sleep(self, until: int | None, interrupted: Callable[[], bool]) -> None:
        while not interrupted():
            left = None if until is None else (until - now()) / 1e9
            if left is not None and left <= 0:
                return
            if self.wake.wait(left):
                self.wake.clear()


def release(grants: list[Held]) -> tuple[str, str | None]:
    """Releases every grant, and returns the step that says how it went."""
    ending: tuple[str, str | None] = ("released", None)
    for held in reversed(grants):
        try:
            if not held.release():
                ending = ("not_owner", None)
        except Exception as error:
            ending = ("release_error", describe(error))
    return ending


def serve(hello: dict[str, object], connect: Callable[[Setup], Locks]) -> None:
    """Speaks the protocol until the input ends."""
    output = Output()
    output.send(type="hello", protocol=1, **hello)
    if not (line := sys.stdin.readline()):
        return
    setup = json.loads(line)
    lock = setup["lock"]
    try:
        locks = connect(
            Setup(
                clients=setup["clients"],
                redis=setup["redis"],
                wait=None if lock["wait_ns"] is None else lock["wait_ns"] / 1e9,
                watchdog=lock["expiry"] == "watchdog",
                ttl=lock["ttl_ms"] / 1000,
                options=lock["options"],
            )
        )
    except BadInputError as error:
        output.send(type="fatal", message=str(error), bad_input=True)
        sys.exit(1)
    except Exception as error:
        output.send(type="fatal", message=describe(error))
        raise

    clients = [Client(number, setup, locks, output) for number in range(setup["clients"])]
    for client in clients:
        threading.Thread(target=client.run, daemon=True).start()
    output.live = setup["live"]
    output.send(type="ready")
    threading.Thread(target=output.keep_flushing, daemon=True).start()
    for line in sys.stdin:
        message = json.loads(line)
        if message["type"] == "jobs":
            for job in message["jobs"]:
                clients[job[0]].jobs.put(job)
        elif message["type"] == "stop":
            for client in clients:
                client.stop()
    os._exit(0)  # Threads that still wait or renew must not delay the exit.
