//! Bad input is status 2 and a missing program is status 4, each before anything starts.

use crate::support::{LOCKSTORM, Sandbox};

#[test]
fn a_mistake_in_any_scenario_is_shown_at_its_line_before_the_first_one_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.toml", "duration = '1s'\n\n[load]\nclinets = 4\n");
    for command in ["run", "validate"] {
        sandbox
            .lockstorm(&[command, "lease-vs-watchdog", "typo.toml"])
            .exits(2)
            .says("typo.toml:4")
            .says("`clients`");
    }
    assert!(!sandbox.path("lockstorm-runs").exists());
}

#[test]
fn validate_reports_every_file_of_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", "duration = 5");
    sandbox.write("b.toml", "duration = '5s'");
    sandbox.write("c.toml", b"duration = '5\xb5s'");
    sandbox
        .lockstorm(&["validate", "a.toml", "b.toml", "c.toml"])
        .exits(2)
        .says("a.toml:1")
        .says("b.toml: valid")
        .says("not UTF-8");
}

#[test]
fn a_wrong_name_gets_the_right_ones() {
    let sandbox = Sandbox::new();
    sandbox
        .lockstorm(&["run", "lease-vs-wachdog"])
        .exits(2)
        .says("Did you mean `lease-vs-watchdog`?");
    sandbox
        .lockstorm(&["run", "lease-vs-watchdog", "--variant", "dog"])
        .exits(2)
        .says("    watchdog");
    sandbox.lockstorm(&["run", "lease-vs-watchdog", "--set", "lock.tll=1s"]).exits(2).says("`ttl`");
}

#[test]
fn no_redis_gives_the_install_line() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.command(&["run", "lease-vs-watchdog"]).env("PATH", sandbox.path("tmp")).output();
    crate::support::Finished::from(output.unwrap()).exits(4).says("apt-get install redis-server");
    assert!(!sandbox.path("lockstorm-runs").exists());
}

#[test]
fn a_directive_that_the_server_refuses_is_quoted() {
    Sandbox::new()
        .run("redis.config = { appendonly = 'perhaps' }", &[])
        .exits(2)
        .says("appendonly perhaps");
}

#[test]
fn what_a_built_in_driver_will_refuse_is_named_before_the_first_variant_runs() {
    let sandbox = Sandbox::new();
    let setnx = "lock = { driver = 'setnx', expiry = 'lease' }";
    for (settings, complaint) in [
        (format!("{setnx}\nresource.fenced = true"), "gives no fencing tokens"),
        (format!("{setnx}\nredis.topology = 'cluster'"), "does not run on the topology"),
        (format!("{setnx}\nfault = [{{ kind = 'drop_reply', op = 'renew' }}]"), "acts on `renew`"),
        ("lock.driver = ['native', 'setnx']".into(), "`setnx` has no watchdog"),
        ("lock.options.retry_dealy = '1s'".into(), "has no option `retry_dealy`"),
        ("lock.options.replicas = 'all'".into(), "`lock.options.replicas` cannot be"),
        ("lock.ttl = '5ms'".into(), "between 10 ms and a year"),
    ] {
        let variants = "[[variant]]\nname = 'first'\n[[variant]]\nname = 'last'";
        sandbox.write("incompatibility.toml", format!("{variants}\n{settings}"));
        for command in ["validate", "run"] {
            let refused = sandbox.lockstorm(&[command, "incompatibility.toml"]).exits(2);
            refused.says("variant last").says(complaint);
        }
    }
    assert!(!sandbox.path("lockstorm-runs").exists());
}

#[test]
fn an_option_that_only_a_started_driver_can_judge_is_refused_when_it_starts() {
    let sandbox = Sandbox::new();
    let driver =
        format!("lock.driver = ['native', {{ command = [{LOCKSTORM:?}, 'worker', 'none'] }}]");
    sandbox
        .run(&format!("{driver}\nlock.options.tries = 3"), &[])
        .exits(2)
        .says("no option `tries`");
    sandbox.lockstorm(&["validate", "scenario.toml"]).exits(0);
}

#[test]
fn an_earlier_run_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.run("duration = '100ms'", &[]).exits(0);
    let saved = std::fs::read(sandbox.path("out/result.json")).unwrap();
    sandbox.run("duration = '200ms'", &[]).exits(2).says("out is not empty");
    assert_eq!(std::fs::read(sandbox.path("out/result.json")).unwrap(), saved);
}

#[test]
fn a_variants_name_cannot_lead_out_of_the_runs_folder() {
    let sandbox = Sandbox::new();
    let finished = sandbox
        .run("name = '../..'\nduration = '100ms'\nvariant = [{ name = '../../../x' }]", &[])
        .exits(0);
    assert_eq!(finished.variants()[0]["name"], "../../../x");
    assert!(sandbox.path("out/1/1-x/history.jsonl.zst").exists());
}
