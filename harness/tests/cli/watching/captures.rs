//! `lockstorm check` on the output of `redis-cli monitor`.

use std::fs::{self, File};

use crate::support::application::{Application, server};
use crate::support::processes::Started;
use crate::support::{Finished, Sandbox, eventually};

#[test]
fn a_capture_is_judged_as_a_watch_is() {
    let ((server, url), sandbox) = (server(), Sandbox::new());
    let file = File::create(sandbox.path("capture.txt")).unwrap();
    let monitor = Started::new(sandbox.program("redis-cli", &["-u", &url, "monitor"]).stdout(file));
    let read = || fs::read_to_string(sandbox.path("capture.txt")).unwrap();
    eventually("the monitor", || read().contains("OK").then_some(()));
    sandbox.lockstorm(&["check", "capture.txt"]).exits(3).says("No lock was seen");
    let mut app = Application::of(&server);
    app.outlive("order:1");
    app.send::<()>(&["ECHO", "the end"]);
    let capture =
        eventually("its last line", || Some(read()).filter(|text| text.contains("the end")));
    drop(monitor);

    let result =
        sandbox.lockstorm(&["check", "capture.txt", "--json", "--out", "out"]).exits(1).variants();
    let family = &result[0]["locks"][0];
    assert_eq!(family["pattern"], "order:*");
    assert_eq!([&family["acquired"], &family["refused"], &family["expired"]], [2, 1, 1]);
    assert!(sandbox.path("out/report.html").exists());
    let mut piped = sandbox.command(&["check", "-", "--json"]);
    piped.stdin(File::open(sandbox.path("capture.txt")).unwrap());
    assert_eq!(Finished::from(piped.output().unwrap()).exits(1).variants(), result);

    sandbox.lockstorm(&["check", "capture.txt", "--keys", "job:*"]).exits(3);
    sandbox.lockstorm(&["check", "capture.txt", "--clock-skew", "1s"]).exits(2).says("is for logs");
    sandbox.write("damaged.txt", format!("{capture}a secret\n"));
    let refused =
        sandbox.lockstorm(&["check", "damaged.txt"]).exits(2).says("not a line of MONITOR");
    assert!(!refused.stderr.contains("secret"));
}

#[test]
fn a_log_gets_a_report_and_is_not_mixed_with_a_capture() {
    let sandbox = Sandbox::new();
    sandbox.write("holds.csv", "key,owner,enter_ms,exit_ms\n<b>,ada,1,5\n<b>,bob,3,7\n");
    sandbox.write("capture.txt", "OK\n");
    sandbox.lockstorm(&["check", "holds.csv"]).exits(1).says("Report: lockstorm-runs/");
    sandbox.lockstorm(&["check", "holds.csv", "--out", "out"]).exits(1);
    let report = fs::read_to_string(sandbox.path("out/report.html")).unwrap();
    assert!(report.contains("ada held key &lt;b&gt;"), "{report}");
    sandbox.lockstorm(&["check", "holds.csv", "--keys", "a*"]).exits(2).says("is for captures");
    sandbox.lockstorm(&["check", "capture.txt", "holds.csv"]).exits(2).says("is not a capture");
}
