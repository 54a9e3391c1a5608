// The ioredis clients that the lock is given. Replace `create` to build them as your code does.

import { setTimeout } from "node:timers/promises";
import { Cluster, Redis } from "ioredis";

/** @import { Setup } from "./protocol.mjs" */

const CONNECT_MS = 5000;

/** One client, or one for each node of a quorum. @param {Setup} setup */
export async function connect(setup) {
  const clients = create(setup);
  if (setup.duration("timeout") !== undefined) {
    // Otherwise the first command spends its timeout on connecting.
    const ready = clients.map((client) => new Promise((done) => client.once("ready", done)));
    await Promise.race([Promise.all(ready), setTimeout(CONNECT_MS)]);
  }
  return clients;
}

/** @param {Setup} setup */
function create(setup) {
  const server = setup.redis;
  const addresses = server.addresses.map(split);
  const natMap = Object.fromEntries(
    Object.entries(server.address_map).map(([named, dialed]) => [named, split(dialed)]),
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
