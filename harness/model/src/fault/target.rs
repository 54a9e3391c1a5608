//! Whom a fault strikes. For a fault on links, a worker or a node means all of its links.

use std::fmt;

use crate::format::{Field, Read, Setting, Shape, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    All,
    Holder,
    Waiter,
    Worker(usize),
    Primary,
    Replica,
    Node(usize),
    Replication,
    PrimaryWithHolder,
    PrimaryWithWorker(usize),
    /// The holder's links to this node.
    HolderToNode(usize),
    WorkerToNode(usize, usize),
}

/// How one is written, with `N` for each number. Then how it is made of those, and its row in the manual.
pub type Spelling = (&'static str, fn(&[usize]) -> Target, &'static str);

#[rustfmt::skip]
pub const SPELLINGS: [Spelling; 12] = [
    ("all", |_| Target::All, "Every worker; for a fault on servers, every node"),
    ("holder", |_| Target::Holder, "The whole worker of a client that holds a key, as soon as there is one"),
    ("waiter", |_| Target::Waiter, "The whole worker of a client that waits for a key, as soon as there is one"),
    ("worker:N", |numbers| Target::Worker(numbers[0]), "That worker, from 0"),
    ("primary", |_| Target::Primary, "The node that serves key 0. A quorum has none"),
    ("replica", |_| Target::Replica, "One of that node's replicas"),
    ("node:N", |numbers| Target::Node(numbers[0]), "That data node, from 0, primaries first"),
    ("replication", |_| Target::Replication, "The links from primaries to their replicas"),
    ("primary+holder", |_| Target::PrimaryWithHolder, "A split brain: the links between those two and everything else"),
    ("primary+worker:N", |numbers| Target::PrimaryWithWorker(numbers[0]), "The same, with that worker"),
    ("holder/node:N", |numbers| Target::HolderToNode(numbers[0]), "Only the link from the holder's worker to that node"),
    ("worker:N/node:N", |numbers| Target::WorkerToNode(numbers[0], numbers[1]), "Only the link from that worker to that node"),
];

impl Target {
    /// Whether it picks out a worker, and no server.
    pub fn is_worker(self) -> bool {
        matches!(self, Self::Holder | Self::Waiter | Self::Worker(_))
    }

    /// Whether it picks out a server, and no worker.
    pub fn is_node(self) -> bool {
        matches!(self, Self::Primary | Self::Replica | Self::Node(_))
    }

    pub fn is_one_link(self) -> bool {
        matches!(self, Self::HolderToNode(_) | Self::WorkerToNode(..))
    }

    pub fn is_split_brain(self) -> bool {
        matches!(self, Self::PrimaryWithHolder | Self::PrimaryWithWorker(_))
    }

    pub fn has_holder(self) -> bool {
        matches!(self, Self::Holder | Self::PrimaryWithHolder | Self::HolderToNode(_))
    }

    /// Whether it depends on what the clients are doing.
    pub fn needs_load(self) -> bool {
        self.has_holder() || self == Self::Waiter
    }

    pub fn needs_replicas(self) -> bool {
        matches!(self, Self::Replica | Self::Replication) || self.is_split_brain()
    }

    /// The worker that it names by number.
    pub fn worker(self) -> Option<usize> {
        match self {
            Self::Worker(worker)
            | Self::PrimaryWithWorker(worker)
            | Self::WorkerToNode(worker, _) => Some(worker),
            _ => None,
        }
    }

    /// The node that it names by number.
    pub fn node(self) -> Option<usize> {
        match self {
            Self::Node(node) | Self::HolderToNode(node) | Self::WorkerToNode(_, node) => Some(node),
            _ => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<usize> = self.worker().into_iter().chain(self.node()).collect();
        let (spelling, ..) = with_count(numbers.len())
            .find(|(_, make, _)| make(&numbers) == *self)
            .ok_or(fmt::Error)?;
        let fill = |text: String, number: &usize| text.replacen('N', &number.to_string(), 1);
        formatter.write_str(&numbers.iter().fold(spelling.into(), fill))
    }
}

pub fn setting() -> Setting<Target> {
    let shape = || {
        let numbered = Shape::Pattern(
            r"^((primary\+)?worker|(holder/|worker:[0-9]+/)?node):[0-9]+$",
            &["worker:0", "node:0", "worker:0/node:2"],
        );
        Shape::AnyOf(vec![
            Shape::Word(with_count(0).map(|(spelling, ..)| spelling).collect()),
            numbered,
        ])
    };
    Setting::new(shape, |field, _| read(field), |target| target.to_string().into())
}

fn with_count(numbers: usize) -> impl Iterator<Item = Spelling> {
    SPELLINGS.into_iter().filter(move |(spelling, ..)| spelling.matches('N').count() == numbers)
}

fn read(field: &Field<'_>) -> Read<Target> {
    let text = field.text()?;
    parse(text).ok_or_else(|| {
        let examples = SPELLINGS.map(|(spelling, ..)| spelling.replace('N', "0"));
        let fix = words::suggestion(text, &examples.each_ref().map(String::as_str));
        field.mistake(format!("cannot be {text:?}"), fix)
    })
}

fn parse(text: &str) -> Option<Target> {
    // Folding drops dashes, which would turn worker:-1 into worker:1.
    if text.split_once(':').is_some_and(|(_, rest)| rest.contains('-')) {
        return None;
    }
    let folded = words::fold(text).replace(':', "");
    let digits =
        folded.split(|next: char| !next.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let numbers: Vec<usize> = digits.clone().map(str::parse).collect::<Result<_, _>>().ok()?;
    let outline = digits.fold(folded.clone(), |outline, digits| outline.replacen(digits, "N", 1));
    let (_, make, _) =
        SPELLINGS.iter().find(|(spelling, ..)| spelling.replace(':', "") == outline)?;
    Some(make(&numbers))
}
