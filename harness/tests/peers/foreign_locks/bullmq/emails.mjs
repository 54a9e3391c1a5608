// Two BullMQ workers that process a queue. A worker locks each job that it takes.
//
// Usage: emails.mjs HOST:PORT within-lease|outlived-lease. Prints what it did as JSON.

import { setTimeout } from "node:timers/promises";
import { Queue, Worker } from "bullmq";

/** @import { Job } from "bullmq" */

const QUEUE = "emails";
const SHORT_JOBS = 10;
const LOCK_MS = 1000;

const [address, run] = process.argv.slice(2);
if (run !== "within-lease" && run !== "outlived-lease") throw new Error(`no such run: ${run}`);
const { hostname, port } = new URL(`redis://${address}`);
const connection = { host: hostname, port: Number(port) };

const queue = new Queue(QUEUE, { connection });
const account = { granted: 0, refused: 0, overlaps: 0, held_past_ttl: 0 };
/** @type {Set<string>} */
const keys = new Set();
/** Jobs whose lock was gone at their end. BullMQ says so twice for each. @type {Set<string>} */
const unlocked = new Set();
/** The ids of the jobs that are being processed. @type {(string | undefined)[]} */
const running = [];

/** @param {Job<{ms: number, blocks?: boolean}>} job */
async function send(job) {
  const started = performance.now();
  keys.add(`${queue.toKey(String(job.id))}:lock`);
  account.granted += 1;
  if (running.includes(job.id)) account.overlaps += 1;
  running.push(job.id);
  if (job.data.blocks && job.attemptsStarted === 1) {
    // As work that is bound by the CPU does, this keeps the worker's timer from renewing the lock.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, job.data.ms);
  } else if (!job.data.blocks) {
    await setTimeout(job.data.ms);
  }
  running.splice(running.indexOf(job.id), 1);
  if (performance.now() - started > LOCK_MS) account.held_past_ttl += 1;
}

const options = { connection, lockDuration: LOCK_MS, stalledInterval: 250 };
const workers = [new Worker(QUEUE, send, options), new Worker(QUEUE, send, options)];
for (const worker of workers) {
  worker.on("error", (error) => {
    const id = error.message.match(/^Missing lock for job (\d+)/)?.[1];
    if (id) unlocked.add(id);
    console.error(error.message);
  });
}

/** @param {number} count */
async function completed(count) {
  while ((await queue.getCompletedCount()) < count) await setTimeout(50);
}

for (let job = 0; job < SHORT_JOBS; job += 1) await queue.add("welcome", { ms: 50 });
// The long job runs alone, so that it costs no other job its lock.
await completed(SHORT_JOBS);
await queue.add("digest", { ms: 1.5 * LOCK_MS, blocks: run === "outlived-lease" });
await completed(SHORT_JOBS + 1);

await Promise.all([...workers, queue].map((each) => each.close()));
console.log(JSON.stringify({ keys: [...keys], outlived: unlocked.size, ...account }));
