//! Tells a `verify` that crashed from one that found the data wrong.
//!
//! Most runtimes and database clients exit with 1 on an error, so only the output shows which it was.
//! A finding that is taken for a crash makes the run inconclusive, and never makes it pass.

/// What the system and databases say, in any language's wrapping. In lower case.
const ERRORS: [&str; 13] = [
    "connection refused",
    "connection reset",
    "econnrefused",
    "no such file",
    "no such table",
    "no such column",
    "permission denied",
    "command not found",
    "unbound variable",
    "parameter not set",
    "database is locked",
    "\" does not exist",
    "' doesn't exist",
];

/// How runtimes, compilers and database clients start an error. A plain `ERROR: ` is left to findings.
const OPENINGS: [&str; 10] = [
    "Error: ",
    "Exception: ",
    "usage: ",
    "Usage: ",
    "ERROR:  ",
    "FATAL:  ",
    "Parse error",
    "panic: ",
    "curl: (",
    "# command-line-",
];

/// The line that shows that the command did not get to judge the data. A failed assertion is a finding.
pub fn sign_of_crash(output: &str) -> Option<&str> {
    let has_assertion = output.contains("Assertion");
    let mut lines = output.lines().rev();
    let error = lines.clone().find(|line| names_error(line));
    error.or_else(|| lines.find(|line| !has_assertion && is_of_stack_trace(line))).map(str::trim)
}

/// The line of a stack trace in the output of a command that exited with 0, as one in a pipe does.
pub fn sign_of_hidden_crash(output: &str) -> Option<&str> {
    let trace = output.lines().find(|line| is_of_stack_trace(line))?;
    sign_of_crash(output).or(Some(trace.trim()))
}

fn names_error(line: &str) -> bool {
    let is_error_type = |word: &str| {
        let kind = word.strip_suffix("Error").or_else(|| word.strip_suffix("Exception"));
        kind.is_some_and(|kind| kind.starts_with(char::is_uppercase) && !kind.contains("Assertion"))
    };
    let has_code = |rest: &str| rest.starts_with(char::is_numeric) && rest.contains(" (");
    let folded = line.to_lowercase();
    line.split(|each: char| !each.is_alphanumeric()).any(is_error_type)
        || ERRORS.iter().any(|error| folded.contains(error))
        || OPENINGS.iter().any(|opening| line.starts_with(opening))
        || line.strip_prefix("ERROR ").is_some_and(has_code)
        || line.contains(": error: ")
}

/// Python's, then the JVM's and Node's, then Ruby's.
fn is_of_stack_trace(line: &str) -> bool {
    line.starts_with("Traceback (most recent call last)")
        || (line.starts_with(' ') && line.trim_start().starts_with("at ") && line.ends_with(')'))
        || line.contains(":in `")
        || line.contains(":in '")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACEBACK: &str =
        "Traceback (most recent call last):\n  File \"v.py\", line 3, in <module>";

    #[test]
    fn an_uncaught_error_is_no_finding() {
        let crashes = [
            &format!("checking\n{TRACEBACK}\nKeyError: 'order'"),
            &format!("{TRACEBACK}\npsycopg.errors.UndefinedFunction: function f() is unknown"),
            &format!("{TRACEBACK}\nAssertionError\nDuring handling\nTypeError: not a string"),
            "  File \"v.py\", line 1\n    if\n      ^\nSyntaxError: invalid syntax",
            "E   sqlite3.OperationalError: disk I/O error\n1 failed in 0.02s",
            "Exception in thread \"main\" orders.Broken\n at orders.Verify.main(Verify.java:13)",
            "Error: Could not find or load main class Verify",
            "Error: Cannot find module 'pg'\n    at Module._load (node:internal/loader:1051:27)",
            "v.rb:3:in `count': no table (Sequel::Broken)",
            "2026/03/01 10:00:00 dial tcp 127.0.0.1:5432: connect: connection refused",
            "panic: runtime error: index out of range\nexit status 2",
            "psql: error: connection to server failed",
            "ERROR:  relation \"shipments\" does not exist",
            "ERROR 1045 (28000): Access denied for user 'app'",
            "cat: shipments: No such file or directory",
            "verify.sh: line 3: DATABASE: unbound variable",
            "usage: verify.py FILE",
        ];
        for output in crashes {
            assert!(sign_of_crash(output).is_some(), "{output}");
        }
        assert_eq!(sign_of_crash(crashes[0]), Some("KeyError: 'order'"));
        let bare = format!("{TRACEBACK}\nException: order 2");
        assert_eq!(sign_of_crash(&bare), Some("Exception: order 2"));
    }

    #[test]
    fn only_a_stack_trace_casts_doubt_on_an_exit_of_0() {
        let [crash, assertion] =
            ["KeyError: 'order'", "AssertionError"].map(|last| format!("{TRACEBACK}\n{last}"));
        assert_eq!(sign_of_hidden_crash(&crash), Some("KeyError: 'order'"));
        assert!(sign_of_hidden_crash(&assertion).is_some());
        assert_eq!(sign_of_hidden_crash("40 shipped once, 2 ended with LockError"), None);
    }

    #[test]
    fn a_complaint_a_failed_assertion_and_silence_are_findings() {
        for output in [
            "",
            "order 2 was shipped 2 times\n  at 10:00 and at 10:01",
            "ERROR: order 7 does not exist",
            "error: 3 duplicates\nexit status 1",
            &format!("{TRACEBACK}\n    assert not twice\nAssertionError: order 2"),
            "Exception in thread \"main\" java.lang.AssertionError: 2\n at Verify.main(Verify.java:9)",
            "triggerUncaughtException(\nAssertionError [ERR_ASSERTION]: 2 == 1\n    at run (v.js:3:1)",
        ] {
            assert_eq!(sign_of_crash(output), None, "{output}");
        }
    }
}
