//! The user's own service on a testbed: its instances, the jobs that they are sent, and its other commands.

mod commands;
mod http;
mod instance;
mod port;
mod values;

pub use commands::Verification;
pub use instance::Instance;
use lockstorm_model::scenario::App;

use super::Testbed;

impl Testbed {
    fn app(&self) -> &App {
        self.variant.app.as_ref().expect("only the run of an app asks for it")
    }
}
