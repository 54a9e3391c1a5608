//! What is known of a driver before it starts: its program, and perhaps what it will refuse.

use anyhow::{Context, Result};
use lockstorm_drivers::protocol::Hello;
use lockstorm_drivers::worker::Worker;
use lockstorm_drivers::{Implementation, implementation};
use lockstorm_model::scenario::{Driver, Variant};
use lockstorm_proxy::Wire;

use super::compatibility;

/// The program and its arguments.
pub fn command(driver: &Driver) -> Result<Vec<String>> {
    match driver {
        Driver::Command(command) => Ok(command.clone()),
        Driver::BuiltIn { name, version } => match implementation(*name) {
            Implementation::Peer(peer) => peer.command(version.as_deref()),
            Implementation::Worker(_) => {
                let program = std::env::current_exe()?;
                let program = program.to_str().context("the path of lockstorm is not UTF-8")?;
                Ok(vec![program.into(), "worker".into(), name.to_string()])
            }
        },
    }
}

/// Why the variant is sure not to run as it is written, if it is. Only the drivers in this binary can
/// be asked without being built and started.
pub fn refusal(variant: &Variant) -> Option<String> {
    if variant.app.is_some() {
        return variant.overlong_fault();
    }
    let profile = |driver: &Driver| match *driver {
        Driver::BuiltIn { name, .. } => match implementation(name) {
            Implementation::Worker(worker) => Some(((worker.hello)(name), worker)),
            Implementation::Peer(_) => None,
        },
        Driver::Command(_) => None,
    };
    let profiles =
        Vec::from_iter(variant.lock.drivers.iter().take(variant.load.workers).map(profile));
    let complain = |(hello, Worker { vet, .. }): &(Hello, Worker)| {
        let wire = || serde_json::from_value::<Wire>(hello.wire.clone()?).ok();
        compatibility::incompatibility(variant, hello)
            .or_else(|| Some(vet(&compatibility::lock_setup(variant, hello)).err()?.to_string()))
            .or_else(|| compatibility::unknown_operation(variant, hello, &wire()?))
    };
    let known = variant.overlong_fault();
    known.or_else(|| profiles.iter().flatten().find_map(complain)).or_else(|| {
        let hellos = profiles.iter().map(|profile| Some(&profile.as_ref()?.0));
        compatibility::stray_option(variant, &hellos.collect::<Option<Vec<_>>>()?)
    })
}
