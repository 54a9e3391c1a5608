//! The `[app]` table: the user's own service, in place of a driver.

use std::collections::BTreeMap;
use std::time::Duration;

use super::command;
use super::placeholder::{Level, Placeholder, fill};
use crate::format::tree::{Entry, Value};
use crate::format::{
    Condition, Field, Read, Setting, Settings, Shape, Table, Usage, form, settings,
};

settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct App {
        /// The program and its arguments. One instance of it runs for each worker.
        command: Vec<String> = command_for(Level::Instance),
        /// More environment variables, for every command.
        env: BTreeMap<String, String> = texts(Level::Instance, |each| each != '=' && each != '\0'),
        /// A path that answers `GET` with 2xx once an instance is ready. By default, it is ready when its port
        /// accepts a connection or, if no job uses the port, when it connects to Redis.
        ready: Option<String> = form::text().checked(|path: &String, field| check_path(path, field, Level::Instance)).optional(),
        /// The HTTP request for each job, such as `"POST /orders/{key}/ship"`.
        request: Option<Request> = request().optional(),
        /// That request's body. If it is JSON, its `Content-Type` says so by default.
        body: Option<String> = form::text().checked(|body: &String, field| check_level(body, field, Level::Job)).optional(),
        /// That request's headers.
        headers: BTreeMap<String, String> = headers(),
        /// A command to run for each job, in place of a request. With neither, the app drives itself.
        job: Option<Vec<String>> = command_for(Level::Job).optional(),
        /// A job with no answer after this long goes to another worker too, as with a queue or a load balancer.
        redeliver_after: Option<Duration> = form::duration_from(Duration::from_millis(1)).optional(),
        /// A command that runs before the instances start, such as to create a schema.
        before: Option<Vec<String>> = command_for(Level::Variant).optional(),
        /// A command that runs after they have stopped. It exits with 0 if the data is right and with 1 if it is
        /// wrong. Any other status is inconclusive.
        verify: Option<Vec<String>> = command_for(Level::Variant).optional(),
        /// How long `before` and `verify` may each take, and an instance to get ready.
        timeout: Duration = form::duration_from(Duration::from_millis(1)).or(Duration::from_secs(60)),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    /// With its query, if it has one.
    pub path: String,
}

impl App {
    /// Whether the harness gives it jobs. If not, it drives itself.
    pub fn takes_jobs(&self) -> bool {
        self.request.is_some() || self.job.is_some()
    }

    /// Whether jobs reach an instance through its port.
    pub fn uses_port(&self) -> bool {
        let names_port = |word: &String| {
            word.contains("{port}") || word.replace("REDIS_PORT", "").contains("PORT")
        };
        self.request.is_some() || self.job.iter().flatten().any(names_port)
    }
}

pub fn setting() -> Setting<Option<App>> {
    Setting::new(|| Shape::Table(App::keys().to_vec()), read, |app: &App| app.write().into())
        .optional()
}

fn read(field: &Field<'_>, usage: &mut Usage) -> Read<App> {
    let table = Table::of(field, App::keys())?;
    if table.get("command").is_none() {
        return Err(table.mistake(&[], "`app.command` is missing".into(), command::FIX));
    }
    let mut app = App::read(&table, usage)?;
    if app.request.is_some() && app.job.is_some() {
        let problem = "`request` and `job` are two ways to send a job".into();
        return Err(table.mistake(&["job", "request"], problem, "keep one of them"));
    }
    for (key, is_set, holds, needs) in [
        ("body", app.body.is_some(), app.request.is_some(), "a `request`"),
        ("headers", !app.headers.is_empty(), app.request.is_some(), "a `request`"),
        (
            "redeliver_after",
            app.redeliver_after.is_some(),
            app.takes_jobs(),
            "a `request` or a `job`",
        ),
    ] {
        usage.key(&table, key, Condition { holds: holds || !is_set, decided_by: "request", needs });
    }
    if app.request.is_none() {
        (app.body, app.headers) = Default::default();
    }
    app.redeliver_after = app.redeliver_after.filter(|_| app.takes_jobs());
    Ok(app)
}

fn command_for(level: Level) -> Setting<Vec<String>> {
    command::setting().checked(move |words, field| {
        words.iter().try_for_each(|word| check_level(word, field, level))
    })
}

fn check_level(text: &str, field: &Field<'_>, level: Level) -> Read<()> {
    let Err(placeholder) = fill(text, |one| (one.level() <= level).then_some("")) else {
        return Ok(());
    };
    let fix = match placeholder.level() {
        Level::Job => "only `request`, `body`, `headers` and `job` are filled in for each job",
        _ => "no instance runs during `before` and `verify`",
    };
    Err(field.mistake(format!("cannot have {{{}}}", placeholder.name()), fix))
}

fn request() -> Setting<Request> {
    let read = |field: &Field<'_>, _: &mut _| {
        let text = field.text()?.trim();
        let is_method = |word: &str| word.chars().all(|each| each.is_ascii_alphabetic());
        let Some((method, path)) = text.split_once(' ').filter(|(method, _)| is_method(method))
        else {
            let fix = "write a method and a path, such as \"POST /orders/{key}/ship\"";
            return Err(field.mistake("is not a request", fix));
        };
        check_path(path.trim(), field, Level::Job)?;
        Ok(Request { method: method.to_ascii_uppercase(), path: path.trim().into() })
    };
    Setting::new(
        || Shape::Text,
        read,
        |one: &Request| format!("{} {}", one.method, one.path).into(),
    )
}

fn check_path(path: &str, field: &Field<'_>, level: Level) -> Read<()> {
    if !path.starts_with('/')
        || path.contains(|each: char| each.is_control() || each == ' ' || each == '#')
    {
        let fix = "start it with /, and leave out the host and the port. Write a space as %20, and # as %23";
        return Err(field.mistake("does not have a plain path", fix));
    }
    check_level(path, field, level)?;
    let is_number = |one: Placeholder| one.level() > Level::Variant;
    match fill(path, |one| is_number(one).then_some("")) {
        Ok(rest) if !rest.contains('{') => Ok(()),
        _ => {
            let fix = "a path can have {key}, {id}, {port} and {lockstorm_worker}. Write a plain brace as %7B";
            Err(field.mistake("has an unknown placeholder", fix))
        }
    }
}

fn headers() -> Setting<BTreeMap<String, String>> {
    let is_token = |each: char| each.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(each);
    texts(Level::Job, is_token).checked(|headers, field| {
        match headers.iter().find(|(_, value)| value.contains(char::is_control)) {
            Some((name, _)) => Err(field.mistake(
                format!("has a line break or the like in {name}"),
                "write it on one line",
            )),
            None => Ok(()),
        }
    })
}

/// A table of names and values. A number or a boolean stands for its text.
fn texts(level: Level, fits_name: fn(char) -> bool) -> Setting<BTreeMap<String, String>> {
    let read = move |field: &Field<'_>, _: &mut _| {
        let Value::Table(entries) = &field.node.value else {
            return Err(field.must_be("a table", "write one such as { NAME = \"value\" }"));
        };
        let read_entry = |Entry { key, key_place, node, .. }: &Entry| {
            let field = field.child(key, node);
            let text = match node.value {
                Value::Flag(flag) => {
                    if flag {
                        "true"
                    } else {
                        "false"
                    }
                }
                _ => field.text_or_digits()?,
            };
            if key.is_empty() || !key.chars().all(fits_name) || text.contains('\0') {
                return Err(key_place.mistake(
                    format!("`{}` cannot be passed on", field.path),
                    "use a plain name and value",
                ));
            }
            check_level(text, &field, level)?;
            Ok((key.clone(), text.to_owned()))
        };
        entries.iter().map(read_entry).collect()
    };
    let shape =
        || Shape::Map(Box::new(Shape::AnyOf(vec![Shape::Text, Shape::Number, Shape::Flag])));
    Setting::new(shape, read, |texts: &BTreeMap<_, _>| texts.clone().into()).or(BTreeMap::new())
}
