// The kinds of panel. Each takes a title, a description and a unit, so none can lack them.

import * as bargauge from "@grafana/grafana-foundation-sdk/bargauge";
import * as common from "@grafana/grafana-foundation-sdk/common";
import {
  FieldColorBuilder,
  FieldColorModeId,
  MappingType,
  ThresholdsConfigBuilder,
  ThresholdsMode,
  type ValueMapping,
} from "@grafana/grafana-foundation-sdk/dashboard";
import * as heatmaps from "@grafana/grafana-foundation-sdk/heatmap";
import { DataqueryBuilder, PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import * as stat from "@grafana/grafana-foundation-sdk/stat";
import * as statetimeline from "@grafana/grafana-foundation-sdk/statetimeline";
import type * as table from "@grafana/grafana-foundation-sdk/table";
import * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import { DATASOURCE } from "./frame.js";
import { selected } from "./promql.js";

export type Unit = "s" | "short" | "none" | "ops" | "percentunit";

export interface About {
  title: string;
  description: string;
  unit: Unit;
  /** Out of 24. */
  width: number;
}

export function about(title: string, unit: Unit, width: number, description: string): About {
  return { title, unit, width, description };
}

/** Queries by their legends. */
type Queries = Record<string, string>;

type Panel =
  | bargauge.PanelBuilder
  | heatmaps.PanelBuilder
  | stat.PanelBuilder
  | statetimeline.PanelBuilder
  | table.PanelBuilder
  | timeseries.PanelBuilder;

export function described<P extends Panel>(panel: P, about: About, height: number): P {
  panel.title(about.title).description(about.description).unit(about.unit);
  panel.datasource(DATASOURCE).span(about.width).height(height);
  return panel;
}

export function target(query: string, index: number): DataqueryBuilder {
  const name = String.fromCharCode("A".charCodeAt(0) + index);
  return new DataqueryBuilder().datasource(DATASOURCE).refId(name).expr(query);
}

function targets(queries: Queries, kind: "range" | "instant"): DataqueryBuilder[] {
  return Object.entries(queries).map(([legend, query], index) =>
    target(query, index).legendFormat(legend)[kind](),
  );
}

export function fixed(color: string): FieldColorBuilder {
  return new FieldColorBuilder().mode(FieldColorModeId.Fixed).fixedColor(color);
}

/** Green below `value`, and red from it on. */
export function redFrom(value: number): ThresholdsConfigBuilder {
  return new ThresholdsConfigBuilder().mode(ThresholdsMode.Absolute).steps([
    { value: null, color: "green" },
    { value, color: "red" },
  ]);
}

/** Words and colours for the values 0, 1 and so on. */
export function named(...states: [text: string, color: string][]): ValueMapping[] {
  const entries = states.map(([text, color], index) => [index, { text, color, index }]);
  return [{ type: MappingType.ValueToText, options: Object.fromEntries(entries) }];
}

const lastValue = (): common.ReduceDataOptionsBuilder =>
  new common.ReduceDataOptionsBuilder().calcs(["lastNotNull"]);

const legend = (shown: boolean): common.VizLegendOptionsBuilder =>
  new common.VizLegendOptionsBuilder()
    .showLegend(shown)
    .displayMode(common.LegendDisplayMode.List)
    .placement(common.LegendPlacement.Bottom);

export function graph(about: About, queries: Queries): timeseries.PanelBuilder {
  return described(new timeseries.PanelBuilder(), about, 8)
    .targets(targets(queries, "range"))
    .min(0)
    .lineWidth(2)
    .fillOpacity(10)
    .showPoints(common.VisibilityMode.Auto)
    .legend(legend(true))
    .tooltip(
      new common.VizTooltipOptionsBuilder()
        .mode(common.TooltipDisplayMode.Multi)
        .sort(common.SortOrder.Descending),
    );
}

export function steps(about: About, queries: Queries): timeseries.PanelBuilder {
  return graph(about, queries).lineInterpolation(common.LineInterpolation.StepAfter).decimals(0);
}

export function tiles(about: About, queries: Queries): stat.PanelBuilder {
  return described(new stat.PanelBuilder(), about, 5)
    .targets(targets(queries, "instant"))
    .reduceOptions(lastValue())
    .textMode(common.BigValueTextMode.ValueAndName)
    .colorMode(common.BigValueColorMode.Background)
    .graphMode(common.BigValueGraphMode.None)
    .thresholds(redFrom(1));
}

export function bars(about: About, queries: Queries): bargauge.PanelBuilder {
  return described(new bargauge.PanelBuilder(), about, 7)
    .targets(targets(queries, "instant"))
    .reduceOptions(lastValue())
    .orientation(common.VizOrientation.Horizontal)
    .displayMode(common.BarGaugeDisplayMode.Basic)
    .colorScheme(fixed("blue"))
    .min(0);
}

/** A lane for each series, filled while its value is 1. */
export function lanes(about: About, queries: Queries): statetimeline.PanelBuilder {
  return described(new statetimeline.PanelBuilder(), about, 7)
    .targets(targets(queries, "range"))
    .showValue(common.VisibilityMode.Never)
    .mergeValues(true)
    .fillOpacity(80)
    .legend(legend(false));
}

export function heatmap(about: About, histogram: string, select = selected): heatmaps.PanelBuilder {
  // Prometheus 3 respells this one bound when it scrapes, and not when it is written to.
  const buckets = `rate(${select(`${histogram}_seconds_bucket`)}[$__rate_interval])`;
  const query = `sum by (le) (label_replace(${buckets}, "le", "0.00005", "le", "5e-05"))`;
  return described(new heatmaps.PanelBuilder(), about, 8)
    .withTarget(target(query, 0).range().format(PromQueryFormat.Heatmap).legendFormat("{{le}}"))
    .yAxis(new heatmaps.YAxisConfigBuilder().unit(about.unit))
    .cellValues(new heatmaps.CellValuesBuilder().unit("ops"))
    .color(
      new heatmaps.HeatmapColorOptionsBuilder()
        .mode(heatmaps.HeatmapColorMode.Scheme)
        .scheme("Oranges")
        .fill("dark-orange")
        .exponent(0.5)
        .steps(64),
    )
    .tooltip(
      new heatmaps.HeatmapTooltipBuilder().mode(common.TooltipDisplayMode.Single).yHistogram(true),
    );
}
