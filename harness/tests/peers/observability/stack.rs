//! The Compose stack, as far as it can be tried without a container engine or Grafana.

use std::fs;
use std::path::Path;

use super::dashboard::{Chosen, Dashboard};
use super::prometheus::{Stack, compose_file};
use crate::support::LOCKSTORM;
use crate::support::metrics::judged;

#[test]
fn images_are_pinned_servers_have_health_checks_and_ports_stay_on_loopback() {
    let compose = compose_file();
    let services = compose["services"].as_object().unwrap();
    let names: Vec<&String> = services.keys().collect();
    assert_eq!(names.len(), 6, "{names:?}");
    for (name, service) in services.iter().filter(|(name, _)| *name != "lockstorm") {
        assert!(service["healthcheck"]["test"].is_array(), "{name}");
        if name == "watch" {
            assert_eq!(service["build"], services["lockstorm"]["build"]);
        } else {
            let (_, tag) = service["image"].as_str().unwrap().rsplit_once(':').unwrap();
            assert_eq!(tag.matches('.').count(), 2, "{name}");
        }
    }
    let ports = services.values().filter_map(|service| service["ports"].as_array()).flatten();
    assert_eq!(ports.map(|port| &port["host_ip"]).collect::<Vec<_>>(), ["127.0.0.1"; 2]);
}

#[test]
fn grafana_is_pointed_at_the_dashboards_and_at_prometheus() {
    let stack = Stack::with_prometheus();
    stack.mount("grafana");
    let setting = |name: &str| {
        stack.moved(stack.compose["services"]["grafana"]["environment"][name].as_str().unwrap())
    };
    let provisioned = |kind: &str, key: &str| {
        let path = Path::new(&setting("GF_PATHS_PROVISIONING")).join(kind).join("lockstorm.yml");
        let text = fs::read_to_string(path).unwrap();
        text.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap().to_owned()
    };
    let home = Path::new(&provisioned("dashboards", "path: ")).join("overview.json");
    assert!(home.is_file());
    assert_eq!(home, Path::new(&setting("GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH")));
    ureq::get(provisioned("datasources", "url: ") + "/api/v1/query?query=1").call().unwrap();
}

#[test]
fn its_commands_run_its_scenario_through_toxiproxy_into_the_overview_and_the_watch() {
    let mut stack = Stack::with_prometheus();
    stack.start("toxiproxy", &["toxiproxy-server"]);
    stack.start("redis", &[]);
    stack.start("watch", &[LOCKSTORM]);
    stack.mount("lockstorm");
    let command = stack.words("lockstorm", "/command");
    let command: Vec<&str> = command.iter().map(String::as_str).chain(["--json"]).collect();
    let result = judged(&stack.sandbox.lockstorm(&command));
    stack.await_scrape();

    stack.first_and_last()[1].assert_equal_to(&result);
    Dashboard::named("lockstorm-overview").assert_full(&stack, &Chosen(None));
    let watch = Dashboard::named("lockstorm-watch");
    for title in ["Families", "Outlived leases, by cause"] {
        watch.assert_panel_full(&stack, watch.panel(title), &Chosen(None));
    }
    let toxiproxy_log = fs::read_to_string(stack.sandbox.path("toxiproxy.log")).unwrap();
    assert!(toxiproxy_log.contains("Accepted client"), "{toxiproxy_log}");
}
