// node-redlock on ioredis. Replace `locks` to test your own code.

import { readFileSync } from "node:fs";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import Redlock, { ExecutionError, ResourceLockedError } from "redlock";
import { connect } from "./connect.mjs";
import { BadInput, serve } from "./protocol.mjs";

/** @import { Lock, Settings } from "redlock" */
/** @import { Acquire, Attempt, Held, Setup } from "./protocol.mjs" */

/** The package does not export its manifest. */
const manifest = new URL("node_modules/redlock/package.json", import.meta.url);
/** Only an instance knows the scripts' digests. This one never connects. */
const { scripts } = new Redlock([new Redis({ lazyConnect: true })]);

const hello = {
  driver: "node-redlock",
  version: JSON.parse(readFileSync(manifest, "utf8")).version.replace(/^v/, ""),
  can: ["watchdog", "loss_notice"],
  topologies: ["single", "replicated", "sentinel", "cluster", "quorum"],
  options: [
    "retry_delay",
    "tries",
    "tries_per_call",
    "extension_threshold",
    "timeout",
    "auto_pipelining",
  ],
  // Under a long ttl, the first renewal comes too late for the harness to learn it by watching.
  wire: {
    acquire: { script: scripts.acquireScript.hash },
    renew: { script: scripts.extendScript.hash },
    release: { script: scripts.releaseScript.hash },
  },
};

/** Tells a holder of each renewal, and shortly before the end that the library gives its lease. */
class Lease {
  /** @type {NodeJS.Timeout | undefined} */
  #warning;
  #isOver = false;

  /** @param {Attempt} attempt @param {number} noticeMs */
  constructor(attempt, noticeMs) {
    this.attempt = attempt;
    this.noticeMs = noticeMs;
  }

  /** @param {number} end */
  granted(end) {
    clearTimeout(this.#warning);
    const left = end - this.noticeMs - Date.now();
    if (left > 0) this.#warning = setTimeout(this.attempt.lost, left);
    else this.attempt.lost();
  }

  /** @param {number} previousEnd @param {number} end */
  renewed(previousEnd, end) {
    if (this.#isOver) return;
    this.attempt.renewed(previousEnd - Date.now());
    this.granted(end);
  }

  close() {
    this.#isOver = true;
    clearTimeout(this.#warning);
  }
}

/** `using` shows its routine no `Lock`, but gets each one from these two methods. */
class ObservedRedlock extends Redlock {
  /** By the list of resources, which a lock passes on to its extensions. */
  leases = /** @type {WeakMap<string[], Lease>} */ (new WeakMap());

  /** @param {string[]} resources @param {number} ttl @param {Partial<Settings>} [settings] */
  async acquire(resources, ttl, settings) {
    const lock = await super.acquire(resources, ttl, settings);
    this.leases.get(resources)?.granted(lock.expiration);
    return lock;
  }

  /** @param {Lock} existing @param {number} ttl @param {Partial<Settings>} [settings] */
  async extend(existing, ttl, settings) {
    const previousEnd = existing.expiration;
    const lock = await super.extend(existing, ttl, settings);
    this.leases.get(lock.resources)?.renewed(previousEnd, lock.expiration);
    return lock;
  }
}

/**
 * The library throws one error for a key that is not the caller's and for a server that fails.
 * This returns in the first case, and throws the server's error in the second.
 * @param {unknown} error
 */
async function throwUnlessRefused(error) {
  if (!(error instanceof ExecutionError)) throw error;
  // The votes are given only once every node has answered, which a silent one never does.
  const votes = await Promise.race([error.attempts.at(-1), setImmediate(undefined)]);
  const reasons = [...(votes?.votesAgainst.values() ?? [])];
  if (votes && !reasons.some((reason) => reason instanceof ResourceLockedError)) throw reasons[0];
}

/**
 * Holds a lock inside `using`, whose routine lasts until the returned function is called.
 * @param {Redlock} redlock @param {string[]} resources @param {number} ttl
 * @param {Partial<Settings>} settings @param {() => void} lost
 * @returns {Promise<() => Promise<unknown>>}
 */
function enterUsing(redlock, resources, ttl, settings, lost) {
  return new Promise((entered, failed) => {
    const used = redlock.using(resources, ttl, settings, (signal) => {
      signal.addEventListener("abort", lost);
      return new Promise((finish) => {
        entered(() => {
          finish(undefined);
          return used;
        });
      });
    });
    used.catch(failed);
  });
}

/** @param {Setup} setup @returns {Promise<Acquire>} */
async function locks(setup) {
  const delay = setup.duration("retry_delay");
  const redlock = new ObservedRedlock(await connect(setup), {
    retryDelay: delay,
    retryJitter: delay === undefined ? undefined : 0,
    automaticExtensionThreshold: setup.duration("extension_threshold"),
  });
  const { retryCount, retryDelay, retryJitter, automaticExtensionThreshold } = redlock.settings;
  if (setup.watchdog && automaticExtensionThreshold > setup.ttl - 100) {
    throw new BadInput(
      `extension_threshold is ${automaticExtensionThreshold}ms, and must be 100ms under the ttl`,
    );
  }
  const triesPerCall = setup.count("tries_per_call") ?? retryCount + 1;
  const limit = setup.count("tries") ?? Infinity;
  // The warning must leave time for a renewal that is not yet due.
  const notice = Math.min(
    setup.ttl / 10,
    setup.watchdog ? automaticExtensionThreshold / 2 : Infinity,
  );

  /**
   * One call of the library. The tries are set for the call, because `extend` and `release` would
   * repeat as often as the instance's setting says.
   * @param {Attempt} attempt @param {number} tries @returns {Promise<Held | null>}
   */
  async function call(attempt, tries) {
    const resources = [attempt.name];
    const settings = { retryCount: tries - 1 };
    const lease = new Lease(attempt, notice);
    redlock.leases.set(resources, lease);
    /** @type {() => Promise<unknown>} */
    let leave;
    try {
      if (setup.watchdog) {
        leave = await enterUsing(redlock, resources, setup.ttl, settings, attempt.lost);
      } else {
        const lock = await redlock.acquire(resources, setup.ttl, settings);
        leave = () => lock.release();
      }
    } catch (error) {
      await throwUnlessRefused(error);
      return null;
    }
    return {
      async release() {
        lease.close();
        try {
          await leave();
          return true;
        } catch (error) {
          await throwUnlessRefused(error);
          return false;
        }
      },
    };
  }

  // The library counts tries, not time, so a call gets only the tries that fit in the wait.
  return async (attempt) => {
    const deadline = performance.now() + (setup.wait ?? Infinity);
    const left = () => Math.max(0, deadline - performance.now());
    for (let allowed = setup.wait === null ? Infinity : limit; ; ) {
      const fitting = 1 + Math.floor(left() / Math.max(1, retryDelay + retryJitter));
      const tries = Math.min(triesPerCall, allowed, fitting);
      const held = await call(attempt, tries);
      allowed -= tries;
      if (held || allowed === 0 || left() === 0) return held;
      const pause = retryDelay + (Math.random() * 2 - 1) * retryJitter;
      await sleep(Math.min(pause, Math.ceil(left())), undefined, { signal: attempt.signal });
    }
  };
}

await serve(hello, locks);
