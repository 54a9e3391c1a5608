// redis-semaphore's Mutex on ioredis. Replace `locks` to test your own code.

import { createRequire } from "node:module";
import { Mutex, RedlockMutex } from "redis-semaphore";
import { connect } from "./connect.mjs";
import { serve } from "./protocol.mjs";

/** @import { Acquire, Setup } from "./protocol.mjs" */

const hello = {
  driver: "redis-semaphore",
  version: createRequire(import.meta.url)("redis-semaphore/package.json").version,
  can: ["watchdog", "loss_notice", "cancel"],
  topologies: ["single", "replicated", "sentinel", "cluster", "quorum"],
  options: ["retry_delay", "tries", "refresh_interval", "timeout", "auto_pipelining"],
  key_prefix: "mutex:",
};

/** @param {Setup} setup @returns {Promise<Acquire>} */
async function locks(setup) {
  const clients = await connect(setup);
  const tries = setup.count("tries");
  const delay = setup.duration("retry_delay");
  const options = {
    lockTimeout: setup.ttl,
    acquireTimeout: setup.wait || Infinity,
    acquireAttemptsLimit: setup.wait === null ? Infinity : setup.wait === 0 ? 1 : tries,
    // The library sleeps after its last try too.
    retryInterval: setup.wait === 0 ? 0 : delay,
    refreshInterval: setup.watchdog ? setup.duration("refresh_interval") : 0,
  };
  return async ({ name, signal, lost }) => {
    const mutex =
      setup.redis.topology === "quorum"
        ? new RedlockMutex(clients, name, { ...options, onLockLost: lost })
        : new Mutex(clients[0], name, { ...options, onLockLost: lost });
    if (!(await mutex.tryAcquire(signal))) return null;
    // The library does not say whether the lock was still this client's.
    return { release: () => mutex.release().then(() => true) };
  };
}

// The library lets a failed renewal escape from its timer, which would end the process.
process.on("unhandledRejection", (error) => console.error(error));

await serve(hello, locks);
