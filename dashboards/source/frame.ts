// What every dashboard has: variables, annotations, and links to the others.

import {
  AnnotationQueryBuilder,
  DashboardBuilder,
  DashboardCursorSync,
  DashboardLinkBuilder,
  DashboardLinkType,
  DatasourceVariableBuilder,
  QueryVariableBuilder,
  VariableRefresh,
  VariableSort,
} from "@grafana/grafana-foundation-sdk/dashboard";
import { OWN, selected } from "./promql.js";

// biome-ignore lint/suspicious/noTemplateCurlyInString: Grafana fills it in.
export const DATASOURCE = { type: "prometheus", uid: "${datasource}" };

export function frame(uid: string, title: string, description: string): DashboardBuilder {
  return new DashboardBuilder(`lockstorm: ${title}`)
    .uid(`lockstorm-${uid}`)
    .description(description)
    .tags(["lockstorm"])
    .time({ from: "now-10m", to: "now" })
    .refresh("5s")
    .tooltip(DashboardCursorSync.Crosshair)
    .link(
      new DashboardLinkBuilder("lockstorm")
        .type(DashboardLinkType.Dashboards)
        .tags(["lockstorm"])
        .includeVars(true)
        .keepTime(true),
    )
    .withVariable(
      new DatasourceVariableBuilder("datasource").label("Data source").type("prometheus"),
    );
}

/** A dashboard of runs, with their faults as annotations. */
export function dashboard(uid: string, title: string, description: string): DashboardBuilder {
  const byFault = `max by (${OWN}, kind, fault)`;
  const struck = `${byFault} (last_over_time(${selected("fault_start_timestamp_seconds")}[1m]))`;
  return (
    frame(uid, title, description)
      .withVariable(variable("job", "Job", []))
      .withVariable(variable("run", "Run", ["job"]).sort(VariableSort.AlphabeticalDesc))
      .withVariable(variable("scenario", "Scenario", ["job", "run"]))
      .withVariable(variable("variant", "Variant", ["job", "run", "scenario"]))
      .annotation(fault("Faults", `${byFault} (${selected("faults_active")}) > 0`))
      // A fault that falls between two samples has no region, but it still has its moment.
      .annotation(fault("Fault starts", `${struck} * 1000 > 0`).useValueForTime(true))
  );
}

/** A menu of the values that a label has on `metric`. */
export function variable(
  name: string,
  label: string,
  parents: string[],
  metric = "waiters",
): QueryVariableBuilder {
  const matchers = parents.map((parent) => `${parent}=~"$${parent}"`).join(", ");
  return new QueryVariableBuilder(name)
    .label(label)
    .datasource(DATASOURCE)
    .query(`label_values(lockstorm_${metric}${matchers && `{${matchers}}`}, ${name})`)
    .refresh(VariableRefresh.OnTimeRangeChanged)
    .sort(VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .allValue(".*")
    .current({ text: "All", value: "$__all" });
}

/** Users' names belong in its tags, which are plain text. An annotation's own text is HTML. */
export function annotation(name: string, query: string): AnnotationQueryBuilder {
  return new AnnotationQueryBuilder()
    .name(name)
    .datasource(DATASOURCE)
    .enable(true)
    .iconColor("orange")
    .expr(query);
}

function fault(name: string, query: string): AnnotationQueryBuilder {
  return annotation(name, query)
    .step("1s")
    .titleFormat("{{kind}}")
    .textFormat("{{fault}}")
    .tagKeys("scenario,variant");
}
