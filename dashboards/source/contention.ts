// Contention and hold time. Its first row also serves a service that uses the lock library.

import { RowBuilder } from "@grafana/grafana-foundation-sdk/dashboard";
import { dashboard } from "./frame.js";
import { type About, about, graph, heatmap, steps, type Unit } from "./panels.js";
import { peak, perSecond, quantile } from "./promql.js";

const SOURCE = "job, scenario, variant";
const NAME = "{{job}} {{scenario}} {{variant}}";

const third = (title: string, unit: Unit, description: string): About =>
  about(title, unit, 8, description);

const rate = (name: string): string => perSecond("rate", name, SOURCE);

const percentiles = (histogram: string): Record<string, string> => ({
  [`p50 ${NAME}`]: quantile("rate", 0.5, histogram, SOURCE),
  [`p99 ${NAME}`]: quantile("rate", 0.99, histogram, SOURCE),
});

const FROM_BUCKETS = "They are read from buckets, so they are right within a factor of two.";

export const contention = dashboard(
  "contention",
  "contention and hold time",
  "Who waits, and for how long: in a run, or in a service that uses lockstorm-lock.",
)
  .withRow(new RowBuilder("Any user of the lock"))
  .withPanel(
    graph(third("Attempts", "ops", "Attempts a second by outcome, averaged over four scrapes."), {
      [`{{outcome}} ${NAME}`]: perSecond("rate", "attempts_total", `${SOURCE}, outcome`),
    }),
  )
  .withPanel(
    steps(third("Waiters", "short", "Callers that are waiting, over all keys."), {
      [NAME]: peak("waiters", SOURCE),
    }),
  )
  .withPanel(
    steps(
      third(
        "Holders",
        "short",
        "Callers that hold a lock, over all keys. Workers report at different moments, so two holders here do not prove an overlap.",
      ),
      { [NAME]: peak("holders", SOURCE) },
    ),
  )
  .withPanel(
    heatmap(
      third("Waits", "s", "Waits of every outcome. A second band above the rest is starvation."),
      "wait",
    ),
  )
  .withPanel(
    heatmap(third("Holds", "s", "Holds by length. One near a fixed lease is in danger."), "hold"),
  )
  .withPanel(
    heatmap(
      third("Renewal margins", "s", "What was left of a lease when it was renewed. Low is late."),
      "renewal_margin",
    ),
  )
  .withPanel(
    graph(third("Wait percentiles", "s", `Of every outcome. ${FROM_BUCKETS}`), percentiles("wait")),
  )
  .withPanel(
    graph(third("Hold percentiles", "s", `Of ended holds. ${FROM_BUCKETS}`), percentiles("hold")),
  )
  .withPanel(
    graph(
      third("Renewals and losses", "ops", "Confirmed renewals, and holds that lost their lock."),
      { [`renewals ${NAME}`]: rate("renewals_total"), [`losses ${NAME}`]: rate("losses_total") },
    ),
  )
  .withRow(new RowBuilder("Runs of the harness only"))
  .withPanel(
    heatmap(
      third("Hand-offs", "s", "From the end of a hold to the next entry, while a client waited."),
      "handoff",
    ),
  )
  .withPanel(
    graph(
      third("Hand-off percentiles", "s", `The time that a wanted key is idle. ${FROM_BUCKETS}`),
      percentiles("handoff"),
    ),
  )
  .withPanel(
    graph(third("Dropped arrivals", "ops", "Open-loop arrivals that found the queue full."), {
      [NAME]: rate("dropped_arrivals_total"),
    }),
  )
  .withPanel(
    graph(third("Redis commands", "ops", "Commands on the wire, not those inside scripts."), {
      [NAME]: rate("redis_commands_total"),
    }),
  )
  .withPanel(
    graph(
      third(
        "Redis CPU",
        "percentunit",
        "Of one core, over all private servers. It stays at zero for a server given with --redis.",
      ),
      { [NAME]: rate("redis_cpu_seconds_total") },
    ),
  )
  .withPanel(
    graph(
      third(
        "Harness lag",
        "s",
        "How late the harness was for its own timer. If it nears the waits, the machine is too busy to measure them.",
      ),
      percentiles("harness_lag"),
    ),
  );
