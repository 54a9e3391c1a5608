//! What `tune` takes beyond its trials.

use crate::Plan;
use crate::runs::measure;
use crate::support::Sandbox;
use crate::table::{self, show};

const TRIAL_MS: f64 = 50.0;

pub fn tune(plan: Plan) {
    table::figures();
    for variants in [1, 4] {
        let (sandbox, seeds) = (Sandbox::new(), Vec::from_iter(1..=variants));
        let scenario = format!(
            "duration = '{TRIAL_MS}ms'\ngate.speed_only = true\nmatrix.seed = {seeds:?}
            load = {{ workers = 2, clients = 4, keys = 4, hold = '0s' }}"
        );
        sandbox.write("scenario.toml", scenario);
        let [trials, tuned_ms, run_ms] = plan.medians(|| {
            let arguments = ["tune", "scenario.toml", "--highest", "load.keys=1..16", "--json"];
            let tuned = measure(&sandbox, &arguments);
            let result = tuned.finished.json();
            let searches = result["variants"].as_array().unwrap().iter();
            let points = searches.flat_map(|search| search["points"].as_array().unwrap());
            let trials: usize = points.map(|point| point["trials"].as_array().unwrap().len()).sum();
            let run = measure(&sandbox, &["run", "scenario.toml", "--json"]);
            let each_ms = |seconds: f64, count: f64| seconds * 1e3 / count - TRIAL_MS;
            let trials = trials as f64;
            [trials, each_ms(tuned.seconds, trials), each_ms(run.seconds, f64::from(variants))]
        });
        let what = format!("`tune` on {variants} variant(s), in {trials} trials");
        show(&format!("{what}: each takes beyond its duration, ms"), tuned_ms);
        show("The same for each variant of a `run`, ms", run_ms);
    }
}
