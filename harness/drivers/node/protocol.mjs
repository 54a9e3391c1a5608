// Version 1 of lockstorm's driver protocol, with an async loop for each client.
//
// Nothing here knows the lock library. To test your own lock, edit lock.mjs.

import { Console } from "node:console";
import { createInterface } from "node:readline";

/**
 * @typedef {object} Server The `redis` part of the `setup` message.
 * @property {string} topology
 * @property {string[]} addresses
 * @property {Record<string, string>} address_map
 * @property {string | null} primary_name
 * @property {string | null} username
 * @property {string | null} password
 * @property {number} database
 * @property {boolean} tls
 *
 * @typedef {object} SetupMessage
 * @property {number} clients
 * @property {string} prefix
 * @property {boolean} live
 * @property {Server} redis
 * @property {{wait_ns: number | null, expiry: string, ttl_ms: number, on_loss: string,
 *   options: Record<string, unknown>}} lock
 *
 * @typedef {object} Attempt One call for a lock.
 * @property {string} name
 * @property {number} client
 * @property {AbortSignal} signal Fires at `cancel` and at `stop`.
 * @property {() => void} lost Call it when the library says that the lock is gone.
 * @property {(leftMs: number) => void} renewed Call it at a renewal, with what the lease had left.
 *
 * @typedef {object} Held A grant.
 * @property {() => Promise<boolean>} release False if the lock was no longer this client's.
 * @property {number} [token]
 *
 * @typedef {(attempt: Attempt) => Promise<Held | null>} Acquire Null if the lock is busy.
 * @typedef {[number, number, number, number, number, number, string]} Job
 * @typedef {[name: string, detail?: string]} Ending
 */

const FLUSH_MS = 5;
/** Timers are good to a millisecond or so. The end of a sleep polls the clock instead. */
const POLL_NS = 1.5e6;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The scenario is to blame. */
export class BadInput extends Error {}

/** The `setup` message, with times in milliseconds. */
export class Setup {
  /** @param {SetupMessage} message */
  constructor({ redis, lock }) {
    this.redis = redis;
    /** Null: as long as it takes. 0: one attempt. */
    this.wait = lock.wait_ns === null ? null : lock.wait_ns / 1e6;
    this.watchdog = lock.expiry === "watchdog";
    this.ttl = lock.ttl_ms;
    this.options = lock.options;
  }

  /** @param {string} option */
  duration(option) {
    const value = this.options[option];
    if (value === undefined || (typeof value === "number" && value >= 0)) return value;
    throw new BadInput(`${option} must be a duration such as "10ms"`);
  }

  /** @param {string} option */
  count(option) {
    const value = this.options[option];
    if (value === undefined) return value;
    if (typeof value === "number" && Number.isInteger(value) && value >= 1) return value;
    throw new BadInput(`${option} must be a whole number from 1 up`);
  }

  /** @param {string} option */
  flag(option) {
    const value = this.options[option] ?? false;
    if (typeof value === "boolean") return value;
    throw new BadInput(`${option} must be true or false`);
  }
}

/** CLOCK_MONOTONIC. After 104 days of uptime a double rounds it, by a few nanoseconds. */
const now = () => Number(process.hrtime.bigint());

/** Node writes to a pipe synchronously. @param {object} message */
const send = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);

/** @type {[number, string, number, unknown][]} */
let steps = [];

function flush() {
  send({ type: "steps", now_ns: now(), steps });
  steps = [];
}

/** One owner, which runs its jobs in order. */
class Client {
  /** @type {Job[]} */
  jobs = [];
  stopped = false;
  #running = false;
  #canceller = new AbortController();
  #wake = () => {};

  /** @param {number} number @param {SetupMessage} setup @param {Acquire} acquire */
  constructor(number, setup, acquire) {
    this.number = number;
    this.setup = setup;
    this.acquire = acquire;
  }

  cancel() {
    this.#canceller.abort();
    this.#canceller = new AbortController();
  }

  stop() {
    this.stopped = true;
    this.cancel();
    this.#wake();
  }

  async run() {
    if (this.#running) return;
    this.#running = true;
    while (this.jobs.length > 0) {
      for (const job of this.jobs.splice(0)) {
        await this.#sleep(Math.max(now() + job[3], job[2]), () => this.stopped);
        if (!this.stopped) this.#step(...(await this.#attempt(job)));
      }
    }
    this.#running = false;
  }

  /** @param {Job} job @returns {Promise<Ending>} */
  async #attempt([client, key, , , hold, depth, work]) {
    const { signal } = this.#canceller;
    let isLost = false;
    const lost = () => {
      isLost = true;
      this.#wake();
    };
    /** @param {number} leftMs */
    const renewed = (leftMs) => this.#step("renewed", Math.max(0, Math.round(leftMs * 1e6)));
    const name = this.setup.prefix + key;
    /** @type {Held[]} */
    const grants = [];
    /** @type {Ending} */
    let ending = ["refused"];
    this.#step("ask");
    try {
      while (grants.length < depth) {
        const held = await this.acquire({ name, client, signal, lost, renewed });
        if (!held) break;
        grants.push(held);
      }
    } catch (error) {
      ending = signal.aborted ? ["cancelled"] : ["error", String(error)];
    }
    if (grants.length < depth || this.stopped) {
      await release(grants);
      return grants.length < depth ? ending : ["cancelled"];
    }

    const entered = this.#step("enter", grants[0].token);
    const until = work === "hang" ? Infinity : entered + hold;
    const over = () => work === "hang" && this.stopped;
    // Even an idle await would let other clients run, and stretch a hold of zero.
    if (until > entered) await this.#sleep(until, () => isLost || over());
    const aborts = isLost && this.setup.lock.on_loss === "abort";
    if (isLost) this.#step("lost");
    if (isLost && !aborts) await this.#sleep(until, over);
    this.#step(aborts ? "abort" : "exit");
    return work === "forget" ? ["kept"] : release(grants);
  }

  /** @param {string} name @param {unknown} [detail] */
  #step(name, detail = null) {
    const at = now();
    steps.push([this.number, name, at, detail]);
    if (this.setup.live) flush();
    return at;
  }

  /** @param {number} until @param {() => boolean} interrupted */
  async #sleep(until, interrupted) {
    for (let left = until - now(); left > 0 && !interrupted(); left = until - now()) {
      await new Promise((resolve) => {
        if (left <= POLL_NS) return setImmediate(resolve);
        const timer = setTimeout(resolve, Math.min((left - POLL_NS) / 1e6, LONGEST_TIMER_MS));
        this.#wake = () => resolve(clearTimeout(timer));
      });
    }
  }
}

/** Releases every grant, and says how it went. @param {Held[]} grants @returns {Promise<Ending>} */
async function release(grants) {
  /** @type {Ending} */
  let ending = ["released"];
  for (const held of grants.reverse()) {
    try {
      if (!(await held.release())) ending = ["not_owner"];
    } catch (error) {
      ending = ["release_error", String(error)];
    }
  }
  return ending;
}

/** A client that died alone would look like one that waits. @param {unknown} error */
function die(error) {
  console.error(error);
  process.exit(1);
}

/**
 * Speaks the protocol until the input ends.
 * @param {object} hello
 * @param {(setup: Setup) => Acquire | Promise<Acquire>} connect
 */
export async function serve(hello, connect) {
  globalThis.console = new Console(process.stderr); // A stray log line goes to the log.
  send({ type: "hello", protocol: 1, ...hello });
  /** @type {Client[]} */
  const clients = [];
  for await (const line of createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (message.type === "setup") {
      try {
        const acquire = await connect(new Setup(message));
        while (clients.length < message.clients) {
          clients.push(new Client(clients.length, message, acquire));
        }
      } catch (error) {
        const text = error instanceof Error ? error.message : String(error);
        send({ type: "fatal", message: text, bad_input: error instanceof BadInput });
        process.exit(1);
      }
      send({ type: "ready" });
      setInterval(flush, FLUSH_MS);
    } else if (message.type === "jobs") {
      for (const job of message.jobs) {
        clients[job[0]].jobs.push(job);
        clients[job[0]].run().catch(die);
      }
    } else if (message.type === "cancel") {
      for (const client of clients) client.cancel();
    } else if (message.type === "stop") {
      for (const client of clients) client.stop();
    }
  }
  process.exit(0);
}
