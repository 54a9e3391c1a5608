//! The manual's recipe for GitHub Actions.

use std::process::Command;

use crate::support::{Finished, Sandbox};

fn actionlint(workflow: &str) -> Finished {
    let sandbox = Sandbox::new();
    sandbox.write("locks.yml", workflow);
    let output = Command::new("actionlint").arg(sandbox.path("locks.yml")).output();
    output.expect("`make test-peers` installs actionlint").into()
}

#[test]
fn actionlint_accepts_the_workflow_and_not_a_misspelt_one() {
    let (_, from_recipe) = include_str!("../../../docs/ci.md").split_once("```yaml\n").unwrap();
    let (workflow, _) = from_recipe.split_once("```").unwrap();
    actionlint(workflow).exits(0);
    actionlint(&workflow.replace("runs-on", "run-on")).exits(1);
}
