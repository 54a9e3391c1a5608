//! Mistakes in a scenario, and how they are shown.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::place::{Layer, Place};

/// A mistake in a scenario. It displays as the line that has it, with the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rendered}")]
pub struct ScenarioError {
    problem: String,
    rendered: String,
}

impl ScenarioError {
    /// What is wrong, in one line, without the place or the fix.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    pub(crate) fn without_line(problem: &str, fix: &str) -> Self {
        Self::render(problem, Level::ERROR.primary_title(problem).element(Level::HELP.message(fix)))
    }

    fn render(problem: &str, group: Group<'_>) -> Self {
        Self { problem: problem.to_owned(), rendered: Renderer::plain().render(&[group]) }
    }
}

pub type Read<T> = Result<T, Box<Mistake>>;

/// A mistake that has not been rendered yet.
#[derive(Debug)]
pub struct Mistake {
    pub problem: String,
    pub fix: String,
    /// The key, if the mistake is that its table has none by that name.
    pub unknown_key: Option<String>,
    place: Place,
    /// What it contradicts, with a label.
    other: Option<(Place, String)>,
    variant: Option<String>,
}

impl Place {
    pub fn mistake(&self, problem: impl Into<String>, fix: impl Into<String>) -> Box<Mistake> {
        let (problem, fix) = (printable(&problem.into()), printable(&fix.into()));
        Box::new(Mistake {
            problem,
            fix,
            unknown_key: None,
            place: self.clone(),
            other: None,
            variant: None,
        })
    }
}

impl Mistake {
    /// Also points at the other half of a contradiction, unless that is a default.
    pub fn against(mut self: Box<Self>, other: Option<&Place>, label: &str) -> Box<Self> {
        self.other = other.map(|place| (place.clone(), label.to_owned()));
        self
    }

    pub fn in_variant(mut self: Box<Self>, name: Option<&str>) -> Box<Self> {
        self.variant = name.map(printable);
        self
    }
}

/// Keeps what a file says from steering the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl From<Box<Mistake>> for ScenarioError {
    fn from(mistake: Box<Mistake>) -> Self {
        let place = &mistake.place;
        let mut snippets = vec![(place, vec![AnnotationKind::Primary.span(place.span.clone())])];
        if let Some((other, label)) = &mistake.other {
            let annotation = AnnotationKind::Context.span(other.span.clone()).label(label);
            if other.origin == place.origin {
                snippets[0].1.push(annotation);
            } else {
                snippets.push((other, vec![annotation]));
            }
        }
        let snippets = snippets.into_iter().map(|(place, annotations)| {
            Snippet::source(&place.origin.text)
                .path(&place.origin.label)
                .line_numbering(place.layer != Layer::Override)
                .annotations(annotations)
        });
        let variant = mistake.variant.iter().map(|name| format!("in variant `{name}`"));
        let group = Level::ERROR
            .primary_title(&mistake.problem)
            .elements(snippets)
            .elements(variant.map(|note| Level::NOTE.message(note)))
            .element(Level::HELP.message(&mistake.fix));
        Self::render(&mistake.problem, group)
    }
}
