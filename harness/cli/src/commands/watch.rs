//! `lockstorm watch`: shows the locks in a live server's traffic, and judges them.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use lockstorm_model::history::Header;
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::parse_duration;
use lockstorm_model::time::nanos;
use lockstorm_output::metrics::{self, Metrics, TrafficMeter};
use lockstorm_output::view::View;
use lockstorm_saved::{self as saved, recording::Recording};
use lockstorm_system::{BadInput, Interrupt, runtime};
use lockstorm_testbed::URL_VARIABLE;
use lockstorm_testbed::external::Url;
use lockstorm_watch::Watch;

use super::{output, traffic};

const COST: &str = "This reads MONITOR, which slows a busy server: one that is never idle can lose three \
    quarters of its throughput. Nothing is written to it, and no value is kept.";
const REFRESH_PERIOD: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Arguments {
    /// The Redis to watch: redis://, rediss://, redis+sentinel://, redis+cluster:// or redis+quorum://
    // Plain text, since clap would quote a value that it cannot parse.
    #[arg(long, value_name = "URL", env = URL_VARIABLE, hide_env_values = true)]
    redis: String,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    length: Option<Duration>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Save the watch in this new or empty folder [default: a new one in lockstorm-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    metrics: metrics::Arguments,
    #[command(flatten)]
    traffic: traffic::Flags,
}

impl Arguments {
    pub fn execute(self) -> Result<Verdict> {
        let url: Url = self.redis.parse().map_err(BadInput::error)?;
        self.traffic.vet()?;
        let (run, name) = (saved::new_run_name(), url.addresses.join(","));
        let (metrics, mut meter) = Metrics::of_traffic(&self.metrics, &run, &name)?;
        if let Some(out) = &self.out {
            saved::create_empty(Some(out))?;
        }
        output::remark(COST);
        let mut watch = Watch::start(url, self.traffic.keys.clone(), self.length)?;
        let deployment = &watch.deployment;
        let started = deployment.clock.unwrap_or(nanos(SystemTime::UNIX_EPOCH.elapsed()?));
        let header = Header::of_traffic(name, deployment.version.clone(), started);
        let out = self.out.unwrap_or_else(|| saved::default_path(&run));
        let mut recording = Recording::create(&out, header)?;
        meter.set_reading(true);
        output::remark(&format!("Watching {}. Ctrl-C ends it.", deployment.primaries.join(", ")));

        follow(&mut watch, &mut recording, &mut meter)?;
        meter.set_reading(false);
        let (folder, result) = recording.finish()?;
        output::print_result(&result, self.json)?;
        self.traffic.conclude(&folder, &result)?;
        runtime()?.block_on(async {
            metrics.end(&result, &Interrupt::listen()?).await;
            Ok(result.verdict)
        })
    }
}

fn follow(watch: &mut Watch, recording: &mut Recording, meter: &mut TrafficMeter) -> Result<()> {
    let (mut view, mut refreshed) = (View::default(), Instant::now());
    while watch.step(REFRESH_PERIOD / 5) {
        recording.record(watch.recogniser.events(), meter)?;
        if refreshed.elapsed() >= REFRESH_PERIOD {
            refreshed = Instant::now();
            let now = watch.recogniser.now();
            recording.judge.advance(now, meter);
            recording.flush()?;
            view.draw(&recording.judge, now);
        }
    }
    watch.recogniser.finish();
    recording.record(watch.recogniser.events(), meter)
}
