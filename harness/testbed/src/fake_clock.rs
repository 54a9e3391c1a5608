//! A wall clock for one server that a fault can step: libfaketime, reading its offset from a file.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use lockstorm_model::scenario::{FaultKind, Variant};

const VARIABLE: &str = "LOCKSTORM_LIBFAKETIME";
const LIBRARY: &str = "libfaketimeMT.so.1";
pub const INSTALL_FAKETIME: &str = "sudo apt-get install libfaketime    # Debian, Ubuntu
    sudo dnf install libfaketime        # Fedora";

pub struct FakeClock {
    library: PathBuf,
    file: PathBuf,
    offset_ms: Cell<i64>,
}

/// Where libfaketime is, if the variant needs it.
pub fn find_faketime(variant: &Variant) -> Result<Option<PathBuf>> {
    let jumps =
        variant.faults.iter().any(|fault| matches!(fault.kind, FaultKind::ClockJump { .. }));
    jumps.then(faketime_library).transpose()
}

pub fn faketime_library() -> Result<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let places = match std::env::var_os(VARIABLE) {
        Some(library) => vec![std::path::absolute(library)?],
        None => [&debian, "/usr/lib64", "/usr/lib", "/usr/local/lib"]
            .into_iter()
            .flat_map(|folder| ["faketime", ""].map(|inner| Path::new(folder).join(inner)))
            .map(|folder| folder.join(LIBRARY))
            .collect(),
    };
    places.into_iter().find(|place| place.is_file()).with_context(|| {
        format!(
            "the fault `clock_jump` needs libfaketime. Install it, or set {VARIABLE} to the path \
             of {LIBRARY}:\n    {INSTALL_FAKETIME}"
        )
    })
}

impl FakeClock {
    /// Keeps its offset in `folder`, so that it outlasts a restart as a host's clock would.
    pub fn new(library: &Path, folder: &Path) -> Result<Self> {
        let clock =
            Self { library: library.into(), file: folder.join("clock"), offset_ms: Cell::new(0) };
        clock.step(0)?;
        Ok(clock)
    }

    pub fn offset_ms(&self) -> i64 {
        self.offset_ms.get()
    }

    pub fn step(&self, by_ms: i64) -> Result<()> {
        self.offset_ms.set(self.offset_ms.get() + by_ms);
        // The server reads the file at every look at its clock, and must never find it half written.
        let draft = self.file.with_extension("new");
        std::fs::write(&draft, format!("{:+.3}\n", self.offset_ms.get() as f64 / 1e3))?;
        Ok(std::fs::rename(draft, &self.file)?)
    }

    pub fn preload(&self, server: &mut Command) {
        // A shared jemalloc reads the clock as it starts, and libfaketime allocates as it starts,
        // which is a deadlock. Naming libc puts its allocator first.
        server.env("LD_PRELOAD", format!("{} libc.so.6", self.library.display()));
        server.env("FAKETIME_TIMESTAMP_FILE", &self.file).env("FAKETIME_NO_CACHE", "1");
        // A real step leaves the monotonic clock, and so the server's timers, alone.
        server.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env_remove("FAKETIME");
    }

    /// Checks that a server which has started runs on this clock.
    pub fn confirm(&self, process: u32) -> Result<()> {
        // libfaketime removes these only at a clean exit. The server has them open by now.
        for name in ["faketime_shm", "sem.faketime_sem"] {
            let _ = std::fs::remove_file(format!("/dev/shm/{name}_{process}"));
        }
        let library = self.library.canonicalize()?;
        let mapped = std::fs::read_to_string(format!("/proc/{process}/maps"))?;
        ensure!(
            mapped.contains(&*library.to_string_lossy()),
            "the server did not load {}, which `clock_jump` needs. Use a dynamically linked server",
            library.display()
        );
        Ok(())
    }
}
