//! Refuses a URL whose scheme is for another kind of server than the one that answers.

use anyhow::{Result, bail};
use lockstorm_system::BadInput;
use redis::InfoDict;

use super::url::Form;
use crate::endpoint::Endpoint;

/// A server that withholds `INFO` is taken to be what the URL says.
pub async fn check(form: &Form, endpoint: &Endpoint) -> Result<()> {
    let Some(info) = endpoint.admin.info("default").await? else { return Ok(()) };
    let scheme = if endpoint.tls.is_some() { "rediss" } else { "redis" };
    let is_cluster = info.get("cluster_enabled") == Some(1);
    let advice = match (form, primaries_watched(&info)) {
        (Form::Sentinel { .. }, Some(_)) => return Ok(()),
        (_, Some(names)) => format!(
            "is a Sentinel. Start the URL with {scheme}+sentinel://, and put /NAME after the \
             hosts, with the name of a primary. It knows {}",
            if names.is_empty() { "none".into() } else { names.join(", ") }
        ),
        (Form::Cluster, None) if is_cluster => return Ok(()),
        (_, None) if is_cluster => {
            format!("is a node of a cluster. Start the URL with {scheme}+cluster://")
        }
        (Form::Single | Form::Quorum, None) => return Ok(()),
        (Form::Cluster | Form::Sentinel { .. }, None) => {
            format!("is neither a Sentinel nor a node of a cluster. Start the URL with {scheme}://")
        }
    };
    bail!(BadInput(format!("{} {advice}", endpoint.upstream)))
}

/// Nothing, if the server is no Sentinel.
fn primaries_watched(info: &InfoDict) -> Option<Vec<String>> {
    let name = |index: usize| {
        let state: String = info.get(&format!("master{index}"))?;
        Some(format!("`{}`", state.strip_prefix("name=")?.split(',').next()?))
    };
    Some((0..info.get("sentinel_masters")?).map_while(name).collect())
}
