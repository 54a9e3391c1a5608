// The queries that the dashboards are made of.

/** The labels that name one run of one variant. */
export const OWN = "run, scenario, variant";

/** A metric, narrowed by these variables. "All" also matches a label that is absent. */
export function narrowed(name: string, variables: string[], ...matchers: string[]): string {
  const chosen = variables.map((label) => `${label}=~"$${label}"`);
  return `lockstorm_${name}{${[...matchers, ...chosen].join(", ")}}`;
}

/** A metric of the chosen runs. */
export function selected(name: string, ...matchers: string[]): string {
  return narrowed(name, ["job", "run", "scenario", "variant"], ...matchers);
}

/** Its last value in the time range, which outlives the process that was scraped. */
export function final(name: string, ...matchers: string[]): string {
  return `max without (job, instance) (last_over_time(${selected(name, ...matchers)}[$__range]))`;
}

export function total(name: string, labels: string, ...matchers: string[]): string {
  return `sum by (${labels}) (${final(name, ...matchers)})`;
}

/** The latest judged run of each variant, and when it was judged. */
export const LATEST = `topk by (scenario, variant) (1, ${total("result_timestamp_seconds", OWN)} > 0)`;

export function ofLatest(query: string): string {
  return `(${query}) and on (${OWN}) ${LATEST}`;
}

/** An exact figure of the latest judged run. The comparison drops NaN, which means no samples. */
export function result(name: string, labels = OWN, ...matchers: string[]): string {
  return ofLatest(`max by (${labels}) (${final(`result_${name}`, ...matchers)} >= 0)`);
}

/**
 * Events a second. `rate` averages over four scrapes, which suits a service. `irate` takes the last
 * two, which shows a variant of a few seconds at its true height.
 */
export type Rate = "rate" | "irate";

export function perSecond(rate: Rate, name: string, labels: string, ...matchers: string[]): string {
  return rateOf(selected(name, ...matchers), labels, rate);
}

export function rateOf(series: string, labels: string, rate: Rate = "rate"): string {
  return `sum by (${labels}) (${rate}(${series}[$__rate_interval]))`;
}

export function quantile(rate: Rate, fraction: number, name: string, labels: string): string {
  return quantileOf(fraction, perSecond(rate, `${name}_seconds_bucket`, `le, ${labels}`));
}

export function quantileOf(fraction: number, buckets: string): string {
  return `histogram_quantile(${fraction}, ${buckets}) >= 0`;
}

/** A gauge's highest value in each step, so that a wide time range hides no spike. */
export function peak(name: string, labels: string): string {
  const now = selected(name);
  return `sum by (${labels}) (max_over_time(${now}[$__interval]) or ${now})`;
}

/** A counter as it climbs, once it has left zero. */
export function climbing(name: string, labels: string): string {
  return `sum by (${labels}) (last_over_time(${selected(name)}[$__rate_interval])) > 0`;
}

/**
 * What a counter gained in a window, counting from zero if it had no sample within `memory` before.
 * `increase` would miss what is in its first sample.
 */
export function gained(series: string, labels: string, window: string, memory = "1h"): string {
  const last = `last_over_time(${series}[${window}])`;
  const before = `last_over_time(${series}[${memory}] offset ${window})`;
  return `sum by (${labels}) (${last} - (${before} or 0 * ${last}))`;
}
