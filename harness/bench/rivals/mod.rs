//! The rivals that are no built-in driver. This program is their driver: `speed --driver NAME`.

mod pipeline;
pub mod postgres;
pub mod set_nx;
mod worker;

use anyhow::{Result, bail};

pub const SET_NX: &str = "set-nx";
pub const POSTGRES: &str = "postgres";

pub fn serve(name: &str) -> Result<()> {
    match name {
        SET_NX => worker::serve::<set_nx::SetNx>(name),
        POSTGRES => worker::serve::<postgres::Advisory>(name),
        _ => bail!("there is no driver `{name}`"),
    }
}

/// The value of `lock.driver` for a built-in driver or for one of these.
pub fn driver(name: &str) -> String {
    if ![SET_NX, POSTGRES].contains(&name) {
        return format!("'{name}'");
    }
    format!("{{ command = [{:?}, '--driver', '{name}'] }}", std::env::current_exe().unwrap())
}
