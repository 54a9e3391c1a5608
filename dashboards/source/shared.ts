// The panels that both the overview and the safety dashboard show.

import type { Builder } from "@grafana/grafana-foundation-sdk/cog";
import type { Panel } from "@grafana/grafana-foundation-sdk/dashboard";
import { fixed, graph, lanes, steps, tiles } from "./panels.js";
import { climbing, peak, perSecond, total } from "./promql.js";

export const VARIANT = "scenario, variant";
export const NAME = "{{variant}} ({{scenario}})";

export const violationTiles = (width: number): Builder<Panel> =>
  tiles(
    {
      title: "Violations",
      description:
        "Broken invariants of each variant, over all the chosen runs. Those that its gate expects or tolerates count too.",
      unit: "short",
      width,
    },
    { [NAME]: total("violations_total", VARIANT) },
  );

export const variantsAndFaults = (): Builder<Panel> =>
  lanes(
    {
      title: "Variants and faults",
      description: "When each variant ran, in blue, and when each fault was in place, in orange.",
      unit: "none",
      width: 24,
    },
    {
      [NAME]: `${peak("running", VARIANT)} > 0`,
      "{{variant}}: {{fault}}": `${peak("faults_active", `${VARIANT}, fault`)} > 0`,
    },
  )
    .colorScheme(fixed("blue"))
    .overrideByQuery("B", [{ id: "color", value: fixed("orange").build() }]);

export const acquisitions = (width: number): Builder<Panel> =>
  graph(
    {
      title: "Acquisitions",
      description: "Attempts a second that got the lock, between the last two samples.",
      unit: "ops",
      width,
    },
    { [NAME]: perSecond("irate", "attempts_total", VARIANT, 'outcome="acquired"') },
  );

export const violationsSoFar = (width: number): Builder<Panel> =>
  steps(
    {
      title: "Violations so far",
      description:
        "Each step up is a violation. One that happens while a worker is paused is counted when that worker resumes.",
      unit: "short",
      width,
    },
    { "{{variant}}: {{invariant}}": climbing("violations_total", `${VARIANT}, invariant`) },
  ).noValue("No violation");
