// Writes the dashboards as JSON into the folder that is its argument.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { contention } from "./contention.js";
import { overview } from "./overview.js";
import { safety } from "./safety.js";
import { watch } from "./watch.js";

const folder = process.argv[2];
mkdirSync(folder, { recursive: true });
for (const [name, builder] of Object.entries({ overview, contention, safety, watch })) {
  const dashboard = builder.build();
  dashboard.panels?.forEach((panel, index) => {
    panel.id = index + 1;
  });
  // The builders tuck these away in a menu.
  for (const control of [...(dashboard.links ?? []), ...(dashboard.annotations?.list ?? [])]) {
    control.placement = undefined;
  }
  writeFileSync(join(folder, `${name}.json`), `${JSON.stringify(dashboard, null, 2)}\n`);
}
