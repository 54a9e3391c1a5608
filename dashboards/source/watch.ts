// An application's locks, as `lockstorm watch` sees them.

import {
  GraphDrawStyle,
  GraphThresholdsStyleConfigBuilder,
  GraphThresholdsStyleMode,
} from "@grafana/grafana-foundation-sdk/common";
import { annotation, frame, variable } from "./frame.js";
import { about, fixed, graph, heatmap, named, redFrom, steps, tiles } from "./panels.js";
import { gained, narrowed, quantileOf, rateOf } from "./promql.js";
import { COLORED, type Column, highestFirst, table } from "./table.js";

const FAMILY = "server, family";
const NAME = "{{family}} ({{server}})";
/** Remote write samples a watch every 2 s, and each step of a rate needs two samples. */
const SHORTEST_STEP = "5s";
const NEAR_TTL = 0.8;

const ofServer = (name: string): string => narrowed(`watch_${name}`, ["job", "server"]);
const ofFamily = (name: string, ...matchers: string[]): string =>
  narrowed(`watch_${name}`, ["job", "server", "family"], ...matchers);

const inRange = (name: string, labels: string, ...matchers: string[]): string =>
  gained(ofFamily(name, ...matchers), labels, "$__range");

const perSecond = (name: string, labels: string, ...matchers: string[]): string =>
  rateOf(ofFamily(name, ...matchers), labels);

/** A bare gauge would keep the last value of a killed watch for 5 minutes under remote write. */
const current = (series: string, labels: string): string =>
  `max by (${labels}) (last_over_time(${series}[$__rate_interval]))`;

const count = (name: string, metric: string, ...matchers: string[]): Column => ({
  name,
  unit: "short",
  query: inRange(metric, FAMILY, ...matchers),
});

const holders = current(ofFamily("holders"), FAMILY);
const unread = `1 - max by (server) (min_over_time(${ofServer("reading")}[$__interval]))`;
const gapsBegun = gained(ofServer("gaps_total"), "server", "$__interval");
// An hour of every bucket is too much to read at each refresh.
const holdsInRange = gained(ofFamily("hold_seconds_bucket"), `le, ${FAMILY}`, "$__range", "5m");

const families = table(
  about(
    "Families",
    "short",
    24,
    "Over the time range, the most granted first. Hold times are read from buckets, so they are right within a factor of two. A hold that is renewed may rightly exceed its ttl.",
  ),
  FAMILY,
  [
    count("Grants", "attempts_total", 'outcome="acquired"'),
    count("Refusals", "attempts_total", 'outcome="refused"'),
    { name: "Held now", unit: "short", query: holders },
    { name: "Hold p50", unit: "s", query: quantileOf(0.5, holdsInRange) },
    { name: "Hold p99", unit: "s", query: quantileOf(0.99, holdsInRange) },
    {
      name: "Longest ttl",
      unit: "s",
      query: `max by (${FAMILY}) (max_over_time(${ofFamily("ttl_seconds")}[$__range])) > 0`,
    },
    count("Renewals", "renewals_total"),
    count("Expired", "holds_total", 'ending="expired"'),
    { ...count("Outlived", "violations_total"), style: COLORED },
  ],
)
  .sortBy(highestFirst("Grants"))
  .noValue("-");

function findings(title: string, description: string, metric: string, label: string) {
  const labels = `${FAMILY}, ${label}`;
  const query = `${inRange(metric, labels)} > 0`;
  return table(about(title, "short", 12, description), labels, [
    { name: "Holds", unit: "short", query, style: COLORED },
  ])
    .sortBy(highestFirst("Holds"))
    .noValue("None");
}

const panels = [
  tiles(
    about(
      "Watch",
      "none",
      6,
      "Whether every primary is being read now. If not, a zero proves nothing.",
    ),
    { "{{server}}": `1 - ${current(ofServer("reading"), "server")}` },
  )
    .mappings(named(["reading", "green"], ["not reading", "red"]))
    .colorScheme(fixed("gray"))
    .noValue("No watch is running"),
  tiles(
    about(
      "Outlived leases",
      "short",
      6,
      "Holders that came back after their lock had ended, over the time range.",
    ),
    { "{{server}}": inRange("violations_total", "server") },
  ).noValue("No lock seen"),
  tiles(
    about(
      "Held now",
      "short",
      6,
      "Locks that are held. The watch's own view has their names and their holders' addresses.",
    ),
    { "{{server}}": `sum by (server) (${holders})` },
  ).colorScheme(fixed("blue")),
  tiles(
    about(
      "Gaps",
      "short",
      6,
      "Stretches in which some traffic was not read, over the time range. Nothing is claimed about a hold that crosses one.",
    ),
    { "{{server}}": gained(ofServer("gaps_total"), "server", "$__range") },
  ),
  families,
  graph(about("Grants", "ops", 8, "Grants a second."), {
    [NAME]: perSecond("attempts_total", FAMILY, 'outcome="acquired"'),
  }),
  graph(
    about("Refusals", "ops", 8, "Refusals a second. A waiter that polls is refused each time."),
    {
      [NAME]: perSecond("attempts_total", FAMILY, 'outcome="refused"'),
    },
  ),
  steps(about("Holders", "short", 8, "The most locks that were held at any sample in each step."), {
    [NAME]: `max by (${FAMILY}) (max_over_time(${ofFamily("holders")}[$__rate_interval]))`,
  }),
  graph(
    about(
      "Holds against the ttl",
      "s",
      8,
      "The 99th percentile of released holds, right within a factor of two, and the latest ttl, dashed. A hold that is renewed may rightly exceed it.",
    ),
    {
      [`p99 ${NAME}`]: quantileOf(0.99, perSecond("hold_seconds_bucket", `le, ${FAMILY}`)),
      [`ttl ${NAME}`]: `${current(ofFamily("ttl_seconds"), FAMILY)} > 0`,
    },
  )
    .fillOpacity(0)
    .overrideByQuery("B", [{ id: "custom.lineStyle", value: { fill: "dash", dash: [10, 10] } }]),
  graph(
    about(
      "Lease used",
      "percentunit",
      8,
      "The 99th percentile of how much of a lease had passed at its renewal or release. Above the line, a hold is close to its ttl, with or without a watchdog.",
    ),
    { [NAME]: quantileOf(0.99, perSecond("lease_used_ratio_bucket", `le, ${FAMILY}`)) },
  )
    .max(1)
    .thresholds(redFrom(NEAR_TTL))
    .thresholdsStyle(new GraphThresholdsStyleConfigBuilder().mode(GraphThresholdsStyleMode.Dashed)),
  heatmap(
    about("Holds", "s", 8, "Released holds of the chosen families, by length."),
    "hold",
    ofFamily,
  ),
  findings(
    "Outlived leases, by cause",
    "Over the time range. The watch's report names each holder, and whoever was granted the lock meanwhile.",
    "violations_total",
    "cause",
  ),
  findings(
    "Risks",
    "Over the time range: no ttl, a release that did not check its owner, such a release after the lease ran out, or over 80% of a lease used.",
    "risks_total",
    "risk",
  ),
  graph(about("Findings", "short", 12, "Outlived leases and risks in each step."), {
    [`outlived ${NAME}`]: `${gained(ofFamily("violations_total"), FAMILY, "$__interval")} > 0`,
    [`{{risk}} ${NAME}`]: `${gained(ofFamily("risks_total"), `${FAMILY}, risk`, "$__interval")} > 0`,
  })
    .drawStyle(GraphDrawStyle.Points)
    .pointSize(8)
    .decimals(0)
    .noValue("No finding"),
  graph(
    about(
      "How holds ended",
      "ops",
      12,
      "Holds a second. A holder that dies, or is late and never calls again, shows only as expired.",
    ),
    { "{{ending}}": perSecond("holds_total", "ending") },
  ),
];

export const watch = frame(
  "watch",
  "watch",
  "An application's locks by family, from lockstorm watch.",
)
  .withVariable(variable("job", "Job", [], "watch_reading"))
  .withVariable(variable("server", "Server", ["job"], "watch_reading"))
  .withVariable(variable("family", "Family", ["job", "server"], "watch_holders"))
  .annotation(
    // A gap that falls between two samples shows only in the counter.
    annotation("Gaps", `${unread} > 0 or ${gapsBegun} > 0`)
      .step(SHORTEST_STEP)
      .titleFormat("Some traffic was not read")
      .tagKeys("server"),
  );
for (const panel of panels) {
  watch.withPanel(panel.interval(SHORTEST_STEP));
}
