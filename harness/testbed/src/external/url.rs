//! Reads the URL of a user's own Redis. No error quotes any part of it.

use std::path::PathBuf;
use std::str::FromStr;

use lockstorm_system::secret;
use percent_encoding::percent_decode_str;

const FORMS: &str = "Write one of these, with rediss for TLS and %XX for punctuation in a password:
    redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]
    redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT],.../NAME[/DATABASE]
    redis+cluster://[[USER]:PASSWORD@]HOST[:PORT],...
    redis+quorum://[[USER]:PASSWORD@]HOST[:PORT],...[/DATABASE]
With rediss, it may end in ?tls_name=NAME or ?tls_certificate=FILE";

/// Not `Debug`, so that the password cannot reach a log.
#[derive(Clone, PartialEq)]
pub struct Url {
    /// As it was given.
    pub text: String,
    pub form: Form,
    pub tls: bool,
    pub options: Options,
    /// Each is `host:port`.
    pub addresses: Vec<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub database: i64,
}

#[derive(Clone, Default, PartialEq)]
pub struct Options {
    /// The name that every server's certificate must be for, in place of the host that is dialed.
    pub tls_name: Option<String>,
    /// A file with the only certificates that are accepted.
    pub tls_certificate: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    Single,
    Sentinel { primary_name: String },
    Cluster,
    Quorum,
}

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = read(text.trim())
            .map_err(|problem| format!("the URL of your Redis {problem}. {FORMS}"))?;
        url.password.iter().for_each(|password| secret::keep(password));
        Ok(url)
    }
}

fn read(text: &str) -> Result<Url, &'static str> {
    let (scheme, rest) = text.split_once("://").ok_or("has no scheme")?;
    let scheme = scheme.to_ascii_lowercase();
    let (transport, form) = scheme.split_once('+').unwrap_or((&scheme, ""));
    let tls = match transport {
        "redis" | "valkey" => false,
        "rediss" | "valkeys" => true,
        _ => return Err("has an unknown scheme"),
    };
    // The last one, so that a password which was pasted as it is still works.
    let (login, rest) = rest.rsplit_once('@').unwrap_or((":", rest));
    let (username, password) =
        login.split_once(':').ok_or("has no `:` before the password in its login")?;
    if rest.contains('#') {
        return Err("has a `#`");
    }
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let options = options(query)?;
    let mut path = rest.trim_end_matches('/').split('/');
    let hosts = path.next().unwrap_or_default();
    let (form, port) = match form {
        "" => (Form::Single, 6379),
        "cluster" => (Form::Cluster, 6379),
        "quorum" => (Form::Quorum, 6379),
        "sentinel" => {
            let name = decode(path.next().unwrap_or_default())?;
            (Form::Sentinel { primary_name: name.ok_or("lacks the primary's name")? }, 26379)
        }
        _ => return Err("has an unknown scheme"),
    };
    let addresses: Vec<String> =
        hosts.split(',').map(|host| address(host, port)).collect::<Result<_, _>>()?;
    let database = path.next().map_or(Ok(0), str::parse::<u32>);
    let database = database.map_err(|_| "has a database that is not a number")?.into();
    let (username, password) = (decode(username)?, decode(password)?);
    let is_repeated = |(index, address)| addresses[..index].contains(address);
    match form {
        _ if path.next().is_some() => Err("goes on after its database"),
        _ if username.is_some() && password.is_none() => Err("has a user but no password"),
        _ if addresses.iter().enumerate().any(is_repeated) => Err("names a server twice"),
        _ if !tls && options != Options::default() => {
            Err("has an option for TLS, but is not rediss")
        }
        Form::Single if addresses.len() > 1 => Err("has several hosts, but no topology"),
        Form::Cluster if database != 0 => Err("names a database, and a cluster has only 0"),
        form => Ok(Url {
            text: text.into(),
            form,
            tls,
            options,
            addresses,
            username,
            password,
            database,
        }),
    }
}

fn options(query: &str) -> Result<Options, &'static str> {
    let mut options = Options::default();
    for pair in query.split_terminator('&') {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = decode(value)?.ok_or("has an option with no value");
        let is_repeated = match name {
            "tls_name" => options.tls_name.replace(value?).is_some(),
            "tls_certificate" => options.tls_certificate.replace(value?.into()).is_some(),
            _ => return Err("has an unknown option"),
        };
        if is_repeated {
            return Err("has an option twice");
        }
    }
    Ok(options)
}

fn address(text: &str, default_port: u16) -> Result<String, &'static str> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|&port| port > 0)),
        None => (text, Some(default_port)),
    };
    let is_name = !host.is_empty()
        && host.chars().all(|each| each.is_ascii_alphanumeric() || "-._".contains(each));
    let is_ipv6 = format!("{host}:1").parse::<std::net::SocketAddrV6>().is_ok();
    if !is_name && !is_ipv6 {
        return Err("has no valid host");
    }
    Ok(format!("{host}:{}", port.ok_or("has a port that is not from 1 to 65535")?))
}

/// Nothing if it is empty.
fn decode(text: &str) -> Result<Option<String>, &'static str> {
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| "is not UTF-8")?;
    // A log is cleaned of passwords line by line.
    if decoded.contains(char::is_control) {
        return Err("has a control character");
    }
    Ok(Some(decoded.into_owned()).filter(|decoded| !decoded.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_url_is_read() {
        let url = read("REDISS+sentinel://app:p%40ss/w@rd@one,[::1]:7,[::2]/orders/3/").unwrap();
        assert_eq!(url.form, Form::Sentinel { primary_name: "orders".into() });
        assert_eq!(url.addresses, ["one:26379", "[::1]:7", "[::2]:26379"]);
        assert_eq!(url.username.as_deref(), Some("app"));
        assert_eq!(url.password.as_deref(), Some("p@ss/w@rd"));
        assert_eq!((url.tls, url.database), (true, 3));

        let url =
            read("rediss://:a?b@one/2?tls_name=two&tls_certificate=/my%20keys/a.pem").unwrap();
        assert_eq!((url.password.as_deref(), url.database), (Some("a?b"), 2));
        assert_eq!(url.options.tls_name.as_deref(), Some("two"));
        assert_eq!(url.options.tls_certificate, Some("/my keys/a.pem".into()));

        let plain = read("redis://cache").unwrap();
        assert_eq!((plain.form, plain.tls, plain.database), (Form::Single, false, 0));
        assert_eq!((plain.addresses, plain.password), (vec!["cache:6379".into()], None));
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, problem) in [
            ("cache:6379", "no scheme"),
            ("http://cache", "unknown scheme"),
            ("redis://", "no valid host"),
            ("redis://secret@cache", "no `:`"),
            ("redis://app:secret", "port"),
            ("redis://app:@cache", "no password"),
            ("redis://:a%0Ab@cache", "control"),
            ("redis://cache?password=secret", "unknown option"),
            ("redis://cache?tls_name=cache", "not rediss"),
            ("rediss://cache?tls_name=", "no value"),
            ("rediss://cache?tls_name=a&tls_name=b", "option twice"),
            ("redis://cache/-1", "not a number"),
            ("redis://cache/1/2", "goes on"),
            ("redis://one,two", "several hosts"),
            ("redis+quorum://one,one:6379", "twice"),
            ("redis+sentinel://one", "primary's name"),
            ("redis+cluster://one/1", "only 0"),
        ] {
            let found = read(text).err().unwrap_or_default();
            assert!(found.contains(problem), "{text}: {found}");
        }
    }
}
