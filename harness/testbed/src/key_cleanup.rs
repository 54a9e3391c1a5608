//! Sees to it that a variant's keys leave a user's Redis, however the run ends.

use anyhow::Result;

use crate::external::{Url, remove_keys, report};
use crate::reaper::{Reaper, Registration, Resource};

/// Removes the keys when it is finished or dropped, or else has the reaper do it.
pub struct KeyCleanup {
    url: Url,
    prefix: String,
    registration: Option<Registration>,
}

impl KeyCleanup {
    pub fn register(url: &Url, prefix: &str, reaper: &Reaper) -> Result<Self> {
        let registration =
            reaper.register(Resource::Keys { url: url.text.clone(), prefix: prefix.into() })?;
        Ok(Self { url: url.clone(), prefix: prefix.into(), registration: Some(registration) })
    }

    pub fn finish(&mut self) -> Result<()> {
        let Some(_registration) = self.registration.take() else { return Ok(()) };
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
