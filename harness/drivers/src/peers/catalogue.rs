//! The peers. Each file is embedded by name, so that no build output can slip into the binary.

use lockstorm_model::scenario::DriverName;
use lockstorm_system::tool::Tool;

use super::{Peer, Toolchain};

/// A file of `harness/drivers`. Cargo leaves a folder with a `Cargo.toml` out of a package, so such
/// a file is kept there under a suffix.
macro_rules! source {
    ($folder:literal, $name:literal $(, $suffix:literal)?) => {
        ($name, include_str!(concat!("../../", $folder, "/", $name $(, $suffix)?)))
    };
}

/// Debian's Python has no `ensurepip`, and so makes no venv, until `python3-venv` is installed.
const PYTHON_VERSION: &str =
    "import sys; sys.tracebacklimit = 0; import ensurepip; print(sys.version)";

const JAVA: Toolchain = Toolchain {
    name: "Maven and JDK 17 or newer",
    tools: &[Tool::new("java").at_least("17"), Tool::new("javac").at_least("17"), Tool::new("mvn")],
    install: "sudo apt-get install default-jdk-headless maven",
};
const BUILD_JAVA: &[&str] =
    &["mvn", "-q", "-B", "compiler:compile", "dependency:copy-dependencies"];
/// The JVM's own warnings go to standard output unless it is told otherwise.
const START_JAVA: &[&str] = &[
    "java",
    "-Xlog:disable",
    "-Xlog:all=warning:stderr",
    "-cp",
    "{}/target/classes:{}/target/dependency/*",
    "Lock",
];

const NODE: Toolchain = Toolchain {
    name: "Node.js 20 or newer, with npm",
    tools: &[Tool::new("node").at_least("20"), Tool::new("npm")],
    install: "see https://nodejs.org/en/download",
};

pub static REDISSON: Peer = Peer {
    name: DriverName::Redisson,
    version: "4.8.0",
    lock_file: "Lock.java",
    files: &[
        source!("redisson", "pom.xml"),
        source!("redisson", "Lock.java"),
        source!("java", "Protocol.java"),
    ],
    pin: "<redisson.version>",
    toolchain: JAVA,
    build: &[BUILD_JAVA],
    artifact: "target/classes/Lock.class",
    scratch: &[],
    start: START_JAVA,
};

pub static REDIS_PY: Peer = Peer {
    name: DriverName::RedisPy,
    version: "8.2.1",
    lock_file: "lock.py",
    files: &[
        source!("redis-py", "requirements.txt"),
        source!("redis-py", "lock.py"),
        source!("redis-py", "protocol.py"),
    ],
    pin: "redis==",
    toolchain: Toolchain {
        name: "Python 3.11 or newer, with venv",
        tools: &[Tool::new("python3").at_least("3.11").asked_with(&["-I", "-c", PYTHON_VERSION])],
        install: "sudo apt-get install python3-venv",
    },
    build: &[
        &["python3", "-m", "venv", "venv"],
        &["venv/bin/python", "-m", "pip", "install", "-r", "requirements.txt"],
    ],
    artifact: "venv/bin/python",
    scratch: &[],
    start: &["{}/venv/bin/python", "{}/lock.py"],
};

pub static REDSYNC: Peer = Peer {
    name: DriverName::Redsync,
    version: "4.18.1",
    lock_file: "lock.go",
    files: &[
        source!("redsync", "go.mod"),
        source!("redsync", "go.sum"),
        source!("redsync", "lock.go"),
        source!("redsync", "protocol.go"),
    ],
    pin: "redsync/v4 v",
    toolchain: Toolchain {
        name: "Go 1.26 or newer",
        tools: &[Tool::new("go").at_least("1.26").asked_with(&["version"])],
        install: "see https://go.dev/doc/install",
    },
    build: &[&["env", "GOWORK=off", "go", "build", "-mod=mod", "-buildvcs=false", "-o", "driver"]],
    artifact: "driver",
    scratch: &[],
    start: &["{}/driver"],
};

pub static REDIS_SEMAPHORE: Peer = Peer {
    name: DriverName::RedisSemaphore,
    version: "5.8.0",
    lock_file: "lock.mjs",
    files: &[
        source!("redis-semaphore", "package.json"),
        source!("redis-semaphore", "package-lock.json"),
        source!("redis-semaphore", "lock.mjs"),
        source!("node", "connect.mjs"),
        source!("node", "protocol.mjs"),
    ],
    pin: "\"redis-semaphore\": \"",
    toolchain: NODE,
    // Older releases predate the pinned ioredis, and would refuse it as a peer.
    build: &[&["npm", "install", "--ignore-scripts", "--legacy-peer-deps", "--no-audit"]],
    artifact: "node_modules/redis-semaphore",
    scratch: &[],
    start: &["node", "{}/lock.mjs"],
};

pub static RSLOCK: Peer = Peer {
    name: DriverName::Rslock,
    version: "0.10.0",
    lock_file: "lock.rs",
    files: &[
        source!("rslock", "Cargo.toml", ".in"),
        source!("rslock", "Cargo.lock", ".in"),
        source!("rslock", "lock.rs"),
        source!("rslock", "protocol.rs"),
    ],
    pin: "rslock = { version = \"=",
    toolchain: Toolchain {
        name: "Rust 1.89 or newer",
        tools: &[Tool::new("cargo").at_least("1.89")],
        install: "see https://rustup.rs",
    },
    build: &[&["cargo", "build", "--release", "--target-dir", "target"]],
    artifact: "target/release/driver",
    scratch: &["target/release/build", "target/release/deps"],
    start: &["{}/target/release/driver"],
};

pub static NODE_REDLOCK: Peer = Peer {
    name: DriverName::NodeRedlock,
    version: "5.0.0-beta.2",
    lock_file: "lock.mjs",
    files: &[
        source!("node-redlock", "package.json"),
        source!("node-redlock", "package-lock.json"),
        source!("node-redlock", "lock.mjs"),
        source!("node", "connect.mjs"),
        source!("node", "protocol.mjs"),
    ],
    pin: "\"redlock\": \"",
    toolchain: NODE,
    build: &[&["npm", "install", "--ignore-scripts", "--no-audit"]],
    // Releases before 5 have another API, and lack this file.
    artifact: "node_modules/redlock/dist/index.d.ts",
    scratch: &[],
    start: &["node", "{}/lock.mjs"],
};

pub static SPRING_INTEGRATION: Peer = Peer {
    name: DriverName::SpringIntegration,
    version: "7.2.0",
    lock_file: "Lock.java",
    files: &[
        source!("spring-integration", "pom.xml"),
        source!("spring-integration", "Lock.java"),
        source!("java", "Protocol.java"),
    ],
    pin: "<spring-integration.version>",
    toolchain: JAVA,
    build: &[BUILD_JAVA],
    artifact: "target/classes/Lock.class",
    scratch: &[],
    start: START_JAVA,
};
