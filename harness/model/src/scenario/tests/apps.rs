//! The `[app]` table.

use super::*;
use crate::scenario::APP_STARTER;

const APP: &str = "[app]\ncommand = ['service', '--port={port}']\nrequest = 'POST /orders/{key}'\n";

#[test]
fn the_starter_parses_with_its_comments_taken_in_and_is_written_back() {
    let lines = ["env", "ready", "body", "headers", "before", "[gate]", "thresholds"];
    let whole = lines
        .iter()
        .fold(APP_STARTER.to_owned(), |text, line| text.replace(&format!("# {line}"), line));
    for text in [APP_STARTER, &whole] {
        let variant = only(text);
        assert_eq!(only(&variant.to_toml()), variant);
    }
    assert_eq!(only(&whole).app.unwrap().headers["Idempotency-Key"], "{id}");
}

#[test]
fn a_number_or_a_boolean_in_env_is_passed_as_it_was_written() {
    let env = only(&format!("{APP}env = {{ A = 1.50, B = true }}")).app.unwrap().env;
    assert_eq!([&env["A"], &env["B"]], ["1.50", "true"]);
}

#[test]
fn what_an_app_cannot_have_is_refused_with_its_cause() {
    for (change, problem) in [
        ("app.command=service", "must be a list"),
        ("app.command=['service', '{key}']", "cannot have {key}"),
        ("app.verify=['check', '{port}']", "cannot have {port}"),
        ("app.request=/orders", "is not a request"),
        ("app.request=POST http://localhost/orders", "does not have a plain path"),
        ("app.request=POST /orders/{order}", "unknown placeholder"),
        ("app.job=['enqueue']", "two ways to send a job"),
        (r#"app.headers.Note="a\r\nHost: b""#, "line break"),
        (r#"app.headers={ "a b" = "c" }"#, "cannot be passed on"),
        ("lock.ttl=1s", "no effect on an app"),
        ("load.hold=1s", "no effect on an app"),
        ("fault=[{ kind = 'cancel' }]", "cannot strike an app"),
        ("gate.thresholds=['fairness > 0.5']", "cannot be measured"),
        ("redis.without=['monitor']", "cannot be without MONITOR"),
    ] {
        let error = parse(APP, &[change]).unwrap_err();
        assert!(error.problem().contains(problem), "{change}: {error}");
    }
    for (text, problem) in [
        ("app.request = 'GET /'", "`app.command` is missing"),
        ("app = { command = ['a'], body = 'b' }", "it needs a `request`"),
        ("variant = [{ name = 'a', app.command = ['a'] }, { name = 'b' }]", "others a driver"),
    ] {
        let error = parse(text, &[]).unwrap_err();
        assert!(error.problem().contains(problem), "{text}: {error}");
    }
}
