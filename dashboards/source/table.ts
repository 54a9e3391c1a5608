// A table with a row for each set of labels, and a column for each query.

import { TableSortByFieldStateBuilder } from "@grafana/grafana-foundation-sdk/common";
import type { DynamicConfigValue } from "@grafana/grafana-foundation-sdk/dashboard";
import { PromQueryFormat } from "@grafana/grafana-foundation-sdk/prometheus";
import { PanelBuilder } from "@grafana/grafana-foundation-sdk/table";
import { type About, described, redFrom, target, type Unit } from "./panels.js";

export interface Column {
  name: string;
  unit: Unit;
  query: string;
  style?: DynamicConfigValue[];
}

export const COLORED: DynamicConfigValue[] = [
  { id: "custom.cellOptions", value: { type: "color-background" } },
  { id: "thresholds", value: redFrom(1).build() },
];

/** Grafana 12.2 renamed this option. */
export const HIDDEN: DynamicConfigValue[] = [
  { id: "custom.hidden", value: true },
  { id: "custom.hideFrom.viz", value: true },
  { id: "decimals", value: 0 },
];

export function highestFirst(column: string): TableSortByFieldStateBuilder[] {
  return [new TableSortByFieldStateBuilder().displayName(column).desc(true)];
}

/** Every query must give exactly these labels, or its values get rows of their own. */
export function table(about: About, labels: string, columns: Column[]): PanelBuilder {
  const panel = described(new PanelBuilder(), about, 7).filterable(true);
  const renameByName: Record<string, string> = {};
  columns.forEach(({ name, unit, query, style }, index) => {
    const column = target(query, index).instant().format(PromQueryFormat.Table);
    renameByName[columns.length > 1 ? `Value #${column.build().refId}` : "Value"] = name;
    panel.withTarget(column).overrideByName(name, [{ id: "unit", value: unit }, ...(style ?? [])]);
  });
  const order = [...labels.split(", "), ...Object.keys(renameByName)];
  const indexByName = Object.fromEntries(order.map((name, index) => [name, index]));
  return panel
    .withTransformation({ id: "merge", options: {} })
    .withTransformation({
      id: "organize",
      options: { excludeByName: { Time: true }, indexByName, renameByName },
    })
    .sortBy(highestFirst("run"));
}
