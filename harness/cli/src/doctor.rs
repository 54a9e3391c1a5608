//! What this machine has of the things that lockstorm can use. Each is looked for as a run would.

use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use lockstorm_drivers::all_peers;
use lockstorm_proxy::INSTALL_TOXIPROXY_FEATURE;
use lockstorm_system::tool::Tool;
use lockstorm_testbed::{self as testbed, INSTALL_FAKETIME, INSTALL_SERVER, SERVER};
use serde::Serialize;

#[derive(Serialize)]
pub struct Feature {
    pub name: &'static str,
    pub unlocks: String,
    /// Whether the first run of a new user needs it.
    pub required: bool,
    pub ready: bool,
    pub install: String,
    pub parts: Vec<Part>,
}

#[derive(Serialize)]
pub struct Part {
    pub name: String,
    pub status: Status,
    pub path: Option<String>,
    pub version: Option<String>,
    pub minimum: Option<&'static str>,
    /// What went wrong, if it is broken.
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Missing,
    TooOld,
    Broken,
}

pub async fn survey(redis_server: Option<&Path>) -> Vec<Feature> {
    let mut server = Part::probe(&SERVER, testbed::find_program(redis_server).ok()).await;
    if let (Status::Missing, Some(named)) = (server.status, redis_server) {
        server.name = text(named);
    }
    let unlocks = "runs on private servers, which is every run without --redis URL";
    let server = Feature::new("server", unlocks, INSTALL_SERVER, vec![server]);
    let mut features = vec![Feature { required: true, ..server }];

    for peer in all_peers() {
        let parts = join_all(peer.toolchain.tools.iter().map(Part::on_path)).await;
        let unlocks = format!("the driver `{}`, with {}", peer.name, peer.toolchain.name);
        features.push(Feature::new(peer.name.name(), &unlocks, peer.toolchain.install, parts));
    }

    let library = testbed::faketime_library().ok();
    let library =
        Part { path: library.as_deref().map(text), ..Part::new("libfaketime", library.is_some()) };
    features.push(Feature::new(
        "clock_jump",
        "the fault `clock_jump`",
        INSTALL_FAKETIME,
        vec![library],
    ));

    let parts = vec![
        Part::new("the cargo feature `toxiproxy`", cfg!(feature = "toxiproxy")),
        Part::on_path(&Tool::new("toxiproxy-server").asked_with(&["-version"])).await,
    ];
    let unlocks = "--toxiproxy, in place of the built-in proxy";
    let install = format!("{INSTALL_TOXIPROXY_FEATURE}\nsee https://github.com/Shopify/toxiproxy");
    features.push(Feature::new("toxiproxy", unlocks, &install, parts));

    let compose = Part::on_path(&Tool::new("docker").asked_with(&["compose", "version"])).await;
    let unlocks = "`docker compose up`, which starts Grafana and Prometheus";
    let install = "see https://docs.docker.com/compose/install";
    features.push(Feature::new("compose", unlocks, install, vec![compose]));
    features
}

impl Feature {
    fn new(name: &'static str, unlocks: &str, install: &str, parts: Vec<Part>) -> Self {
        let ready = parts.iter().all(|part| part.status == Status::Ok);
        Self {
            name,
            unlocks: unlocks.into(),
            required: false,
            ready,
            install: install.into(),
            parts,
        }
    }
}

impl Part {
    fn new(name: &str, is_there: bool) -> Self {
        let status = if is_there { Status::Ok } else { Status::Missing };
        Self { name: name.into(), status, path: None, version: None, minimum: None, error: None }
    }

    async fn on_path(tool: &Tool) -> Self {
        Self::probe(tool, which::which(tool.program).ok()).await
    }

    async fn probe(tool: &Tool, path: Option<PathBuf>) -> Self {
        let mut part = Self { minimum: tool.minimum, ..Self::new(tool.program, path.is_some()) };
        let Some(path) = path else { return part };
        // The server may be Valkey's, or one that was named.
        part.name = path.file_name().unwrap_or_default().to_string_lossy().into();
        part.path = Some(text(&path));
        match tool.version(&path).await {
            Ok(Some(version)) => {
                part.status = if tool.accepts(&version) { Status::Ok } else { Status::TooOld };
                part.version = Some(version);
            }
            Ok(None) if tool.minimum.is_none() => {}
            Ok(None) => {
                (part.status, part.error) = (Status::Broken, Some("it gives no version".into()))
            }
            Err(error) => (part.status, part.error) = (Status::Broken, Some(format!("{error:#}"))),
        }
        part
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}
