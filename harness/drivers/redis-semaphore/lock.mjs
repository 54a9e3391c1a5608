// redis-semaphore's Mutex on ioredis. Replace `connect` and `locks` to test your own code.

import { createRequire } from "node:module";
import { setTimeout } from "node:timers/promises";
import { Cluster, Redis } from "ioredis";
import { Mutex, RedlockMutex } from "redis-semaphore";
import { serve } from "./protocol.mjs";

/** @import { Acquire, Setup } from "./protocol.mjs" */

const CONNECT_MS = 5000;

const hello = {
  driver: "redis-semaphore",
  version: createRequire(import.meta.url)("redis-semaphore/package.json").version,
  can: ["watchdog", "loss_notice", "cancel"],
  topologies: ["single", "replicated", "sentinel", "cluster", "quorum"],
  options: ["retry_delay", "tries", "refresh_interval", "timeout", "auto_pipelining"],
  key_prefix: "mutex:",
};

/** One client, or one for each node of a quorum. @param {Setup} setup */
function connect(setup) {
  const server = setup.redis;
  const addresses = server.addresses.map(split);
  const natMap = Object.fromEntries(
    Object.entries(server.address_map).map(([named, dialled]) => [named, split(dialled)]),
  );
  const settings = {
    username: server.username ?? undefined,
    password: server.password ?? undefined,
    db: server.database,
    tls: server.tls ? {} : undefined,
    commandTimeout: setup.duration("timeout"),
  };
  const enableAutoPipelining = setup.flag("auto_pipelining");
  if (server.topology === "cluster") {
    return [new Cluster(addresses, { natMap, enableAutoPipelining, redisOptions: settings })];
  }
  if (server.topology === "sentinel") {
    const sentinels = { sentinels: addresses, name: server.primary_name ?? undefined, natMap };
    const tls = { enableTLSForSentinelMode: server.tls, sentinelTLS: settings.tls };
    return [new Redis({ ...settings, ...sentinels, ...tls, enableAutoPipelining })];
  }
  return addresses.map((address) => new Redis({ ...settings, ...address, enableAutoPipelining }));
}

/** @param {string} address */
function split(address) {
  const colon = address.lastIndexOf(":");
  const host = address.slice(0, colon).replace(/^\[|\]$/g, "");
  return { host, port: Number(address.slice(colon + 1)) };
}

/** @param {Setup} setup @returns {Promise<Acquire>} */
async function locks(setup) {
  const clients = connect(setup);
  if (setup.duration("timeout") !== undefined) {
    // Otherwise the first command spends its timeout on connecting.
    const ready = clients.map((client) => new Promise((done) => client.once("ready", done)));
    await Promise.race([Promise.all(ready), setTimeout(CONNECT_MS)]);
  }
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
