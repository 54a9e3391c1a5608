//! Where in a file, or in a `--set`, something was written.

use std::ops::Range;
use std::sync::Arc;

/// A file, or the argument of one `--set`.
#[derive(Debug, PartialEq, Eq)]
pub struct Origin {
    pub label: String,
    pub text: String,
}

/// Who set a value. Later layers win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Base,
    Variant,
    Matrix,
    Override,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub origin: Arc<Origin>,
    pub span: Range<usize>,
    pub layer: Layer,
}

impl Place {
    pub fn whole(label: &str, text: String, layer: Layer) -> Self {
        Self { span: 0..text.len(), origin: Arc::new(Origin { label: label.into(), text }), layer }
    }

    /// A part of this place, counted from its start, and widened to whole characters.
    pub fn part(&self, span: Range<usize>) -> Self {
        let text = &self.origin.text;
        let (start, end) = (self.span.start + span.start, self.span.start + span.end);
        let start = (0..=start).rfind(|&index| text.is_char_boundary(index)).unwrap_or(0);
        let end = (end..text.len()).find(|&index| text.is_char_boundary(index));
        Self { span: start..end.unwrap_or(text.len()).max(start), ..self.clone() }
    }

    pub fn written(&self) -> &str {
        &self.origin.text[self.span.clone()]
    }
}
