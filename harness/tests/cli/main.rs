//! The `lockstorm` binary as users call it, against real Redis servers.

#[path = "../support/mod.rs"]
mod support;

mod catalogue;
mod causes;
mod checking;
mod ci;
mod comparing;
mod doctor;
mod drivers;
mod ending;
mod exploring;
mod external;
mod external_tls;
mod external_topologies;
mod faults;
mod folders;
mod imports;
mod measured;
mod metrics;
mod mistakes;
mod proxying;
mod remedies;
mod repeating;
mod reporting;
mod running;
mod sharding;
mod shortages;
mod starting;
mod topologies;
mod tuning;
mod untested;
mod watching;
