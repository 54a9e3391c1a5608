// Which variant won.

import { dashboard } from "./frame.js";
import { bars, fixed, graph, named, tiles } from "./panels.js";
import { final, LATEST, OWN, ofLatest, quantile, result, total } from "./promql.js";
import {
  acquisitions,
  NAME,
  VARIANT,
  variantsAndFaults,
  violationsSoFar,
  violationTiles,
} from "./shared.js";
import { COLORED, HIDDEN, table } from "./table.js";

const is = (verdict: string): string => total("verdict", OWN, `verdict="${verdict}"`);
const verdict = ofLatest(`${is("inconclusive")} + 2 * ${is("fail")}`);
const VERDICTS = named(["pass", "green"], ["inconclusive", "yellow"], ["fail", "red"]);

const untested = total(
  "result_untested",
  OWN,
  'name=~"mutual_exclusion|exclusion_between_processes"',
);
const EXCLUSION = named(
  ["tested", "green"],
  ["in one process", "yellow"],
  ["not tested", "yellow"],
);

const throughput = result("throughput");
const wait = (statistic: string): string => result("wait_seconds", OWN, `statistic="${statistic}"`);
const violations = total("violations_total", OWN);
// Variants of different runs were never ranked against each other.
const latestRun = `topk by (scenario) (1, max by (run, scenario) (${LATEST}))`;
const hasWon = `${total("result_winner", OWN)} == 1 and on (run, scenario) ${latestRun}`;

const runStart = `min by (run) (${final("start_timestamp_seconds")} > 0)`;
const field = (name: string): string => `\${__data.fields.${name}}`;
const zoom = {
  title: "Zoom to this run",
  url: `/d/lockstorm-overview?\${datasource:queryparam}&var-run=${field("run")}&from=${field("From")}&to=${field("To")}`,
};

const scoreboard = table(
  {
    title: "Scoreboard",
    description:
      "The latest judged run of each variant, with the figures of its result.json. Click a run to zoom to it.",
    unit: "short",
    width: 24,
  },
  OWN,
  [
    {
      name: "Verdict",
      unit: "none",
      query: verdict,
      style: [...COLORED, { id: "mappings", value: VERDICTS }],
    },
    { name: "Violations", unit: "short", query: ofLatest(violations), style: COLORED },
    {
      name: "Exclusion",
      unit: "none",
      query: ofLatest(untested),
      style: [...COLORED, { id: "mappings", value: EXCLUSION }],
    },
    {
      name: "Acquired",
      unit: "short",
      query: ofLatest(total("attempts_total", OWN, 'outcome="acquired"')),
    },
    { name: "Throughput", unit: "ops", query: throughput },
    { name: "Wait p50", unit: "s", query: wait("p50") },
    { name: "Wait p99", unit: "s", query: wait("p99") },
    { name: "Longest wait", unit: "s", query: wait("max") },
    { name: "Fairness", unit: "percentunit", query: result("fairness") },
    { name: "Refused", unit: "percentunit", query: result("refused_ratio") },
    { name: "Errors", unit: "percentunit", query: result("error_ratio") },
    { name: "Commands each", unit: "short", query: result("commands_per_acquire") },
    {
      name: "From",
      unit: "none",
      query: `(0 * ${LATEST} + on (run) group_left () ${runStart} - 2) * 1000`,
      style: HIDDEN,
    },
    { name: "To", unit: "none", query: `(${LATEST} + 5) * 1000`, style: HIDDEN },
  ],
).overrideByName("run", [{ id: "links", value: [zoom] }]);

export const overview = dashboard("overview", "overview", "Compares the variants of a run.")
  .withPanel(
    tiles(
      {
        title: "Winner",
        description:
          "The winner of each scenario's latest run, as its report names it, and that variant's throughput. A tie or a trade-off has none.",
        unit: "ops",
        width: 8,
      },
      { [NAME]: `${throughput} and (${hasWon})` },
    )
      .colorScheme(fixed("blue"))
      .noValue("No clear winner"),
  )
  .withPanel(violationTiles(8))
  .withPanel(
    tiles(
      {
        title: "Verdicts",
        description:
          "The verdict on the latest run of each variant, a regression from its baseline included. A variant passes with the violations that its gate expects.",
        unit: "none",
        width: 8,
      },
      { [NAME]: verdict },
    )
      .mappings(VERDICTS)
      .noValue("Not judged yet"),
  )
  .withPanel(scoreboard)
  .withPanel(variantsAndFaults())
  .withPanel(acquisitions(8))
  .withPanel(
    graph(
      {
        title: "Wait, 99th percentile",
        description:
          "Of the waits that ended between the last two samples. It is read from buckets, so it is right within a factor of two.",
        unit: "s",
        width: 8,
      },
      { [NAME]: quantile("irate", 0.99, "wait", VARIANT) },
    ),
  )
  .withPanel(violationsSoFar(8))
  .withPanel(
    bars(
      {
        title: "Throughput",
        description: "Acquisitions a second over the whole variant. Longer is better.",
        unit: "ops",
        width: 6,
      },
      { [NAME]: `sort_desc(${throughput})` },
    ),
  )
  .withPanel(
    bars(
      {
        title: "Longest wait",
        description: "It shows the starved client that percentiles hide. Shorter is better.",
        unit: "s",
        width: 6,
      },
      { [NAME]: `sort(${wait("max")})` },
    ),
  )
  .withPanel(
    bars(
      {
        title: "Hand-off, 99th percentile",
        description: "How long a wanted key stayed idle between two holds. Shorter is better.",
        unit: "s",
        width: 6,
      },
      { [NAME]: `sort(${result("handoff_seconds", OWN, 'statistic="p99"')})` },
    ),
  )
  .withPanel(
    bars(
      {
        title: "Hold, 99th percentile",
        description: "The hold that was achieved. A pause of its holder is part of it.",
        unit: "s",
        width: 6,
      },
      { [NAME]: `sort(${result("hold_seconds", OWN, 'statistic="p99"')})` },
    ),
  );
