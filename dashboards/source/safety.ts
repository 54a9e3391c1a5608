// Safety and chaos: which invariant broke, for whom, why, and what each fault cost.

import { dashboard } from "./frame.js";
import { bars, fixed, steps, tiles } from "./panels.js";
import { climbing, OWN, ofLatest, result, total } from "./promql.js";
import {
  acquisitions,
  NAME,
  VARIANT,
  variantsAndFaults,
  violationsSoFar,
  violationTiles,
} from "./shared.js";
import { COLORED, type Column, table } from "./table.js";

const CAUSE = `${OWN}, invariant, cause`;
const FAULT = `${OWN}, fault`;

const phases = (name: string, unit: Column["unit"], figure: string): Column[] =>
  ["before", "during", "after"].map((phase) => ({
    name: `${name} ${phase}`,
    unit,
    query: result(figure, FAULT, `phase="${phase}"`),
  }));

const count = (name: string, metric: string, ...matchers: string[]): Column => ({
  name,
  unit: "short",
  query: ofLatest(total(metric, OWN, ...matchers)),
});

export const safety = dashboard(
  "safety",
  "safety and chaos",
  "Violations with their causes, and faults with their cost.",
)
  .withPanel(violationTiles(12))
  .withPanel(
    tiles(
      {
        title: "Lost updates",
        description: "Writes that the protected resource accepted from a stale read.",
        unit: "short",
        width: 12,
      },
      { [NAME]: total("lost_updates_total", VARIANT) },
    ),
  )
  .withPanel(
    table(
      {
        title: "What broke, and why",
        description: "Every violation in the chosen runs. report.html has the evidence.",
        unit: "short",
        width: 16,
      },
      CAUSE,
      [
        {
          name: "Violations",
          unit: "short",
          query: `${total("violations_total", CAUSE)} > 0`,
          style: COLORED,
        },
      ],
    ).noValue("No violation"),
  )
  .withPanel(
    bars(
      {
        title: "Whose holds were entered upon",
        description: "How often another client entered while a client of this worker held the key.",
        unit: "short",
        width: 8,
      },
      {
        "{{variant}}: worker {{worker}}": `${total("overlapped_holds_total", `${VARIANT}, worker`)} > 0`,
      },
    )
      .colorScheme(fixed("red"))
      .noValue("No overlap"),
  )
  .withPanel(variantsAndFaults())
  .withPanel(violationsSoFar(8))
  .withPanel(
    steps(
      {
        title: "Losses so far",
        description: "Holds whose lock library told them that their lock was gone.",
        unit: "short",
        width: 8,
      },
      { [NAME]: climbing("losses_total", VARIANT) },
    ).noValue("No loss"),
  )
  .withPanel(acquisitions(8))
  .withPanel(
    table(
      {
        title: "What each fault cost",
        description:
          "From the latest judged run of each variant. Recovery runs from the heal to the next entry by a worker that the fault struck.",
        unit: "short",
        width: 24,
      },
      FAULT,
      [
        { name: "Struck", unit: "short", query: ofLatest(total("faults_total", FAULT)) },
        { name: "Touched", unit: "short", query: ofLatest(total("fault_touches_total", FAULT)) },
        ...phases("Throughput", "ops", "fault_throughput"),
        ...phases("Wait p99", "s", "fault_wait_p99_seconds"),
        { name: "Recovery", unit: "s", query: result("fault_recovery_seconds", FAULT) },
      ],
    ).noValue("-"),
  )
  .withPanel(
    table(
      {
        title: "What went wrong, and what was left",
        description:
          "From the latest judged run of each variant. Stuck is the longest that a wanted key had no holder. Duplicates need a once resource.",
        unit: "short",
        width: 24,
      },
      OWN,
      [
        { name: "Stuck", unit: "s", query: result("stuck_max_seconds") },
        { name: "Duplicates", unit: "short", query: result("duplicates") },
        count("Work failed", "holds_total", 'ending="failed"'),
        count("Aborted", "holds_total", 'ending="aborted"'),
        count("Killed", "holds_total", 'ending="cut"'),
        count("Never released", "releases_total", 'result="kept"'),
        count("Not the owner", "releases_total", 'result="not_owner"'),
        count("Release failed", "releases_total", 'result="error"'),
        { name: "Keys left", unit: "short", query: result("keys_left") },
        { name: "Channels left", unit: "short", query: result("channels_left") },
      ],
    ).noValue("-"),
  );
