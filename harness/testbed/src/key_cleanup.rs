//! Sees to it that a variant's keys leave a user's Redis, however the run ends.

use anyhow::Result;

use crate::external::{Url, remove_keys, report};
use crate::warden::{Charge, Warden, Watched};

/// Removes the keys when it is finished or dropped, or else has the warden do it.
pub struct KeyCleanup {
    url: Url,
    prefix: String,
    watched: Option<Watched>,
}

impl KeyCleanup {
    pub fn register(url: &Url, prefix: &str, warden: &Warden) -> Result<Self> {
        let watched =
            warden.watch(Charge::Keys { url: url.text.clone(), prefix: prefix.into() })?;
        Ok(Self { url: url.clone(), prefix: prefix.into(), watched: Some(watched) })
    }

    pub fn finish(&mut self) -> Result<()> {
        let Some(_watched) = self.watched.take() else { return Ok(()) };
        remove_keys(&self.url, &self.prefix)
    }
}

impl Drop for KeyCleanup {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            report(&error);
        }
    }
}
