//! What the schema, the manual and the messages know of a key.

#[derive(Clone)]
pub struct Key {
    pub name: &'static str,
    /// In Markdown, without a final full stop.
    pub about: String,
    pub shape: Shape,
    /// As it is written, if it has one.
    pub default: Option<String>,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual reads it"))]
    pub is_required: bool,
}

/// What a value looks like.
#[derive(Clone)]
pub enum Shape {
    Text,
    /// Text that matches a regular expression, and examples of it.
    Pattern(&'static str, &'static [&'static str]),
    Word(Vec<&'static str>),
    Flag,
    Whole,
    Number,
    Ratio,
    List(Box<Shape>),
    /// A list whose entries a later layer may also change by their numbers.
    Numbered(Box<Shape>),
    Table(Vec<Key>),
    /// A table with keys of the user's choosing.
    Map(Box<Shape>),
    /// With no choices, anything.
    AnyOf(Vec<Shape>),
}

impl Key {
    pub fn new(name: &'static str, shape: Shape, about: &str) -> Self {
        Self { name, about: about.into(), shape, default: None, is_required: false }
    }
}

impl Shape {
    /// The keys that a table of this shape has, where the format fixes them.
    pub fn keys(&self) -> &[Key] {
        match self {
            Self::Table(keys) => keys,
            _ => self.parts().iter().map(Self::keys).find(|keys| !keys.is_empty()).unwrap_or(&[]),
        }
    }

    /// The words that a value of this shape may be.
    pub fn words(&self) -> &[&'static str] {
        match self {
            Self::Word(words) => words,
            _ => self.parts().iter().map(Self::words).find(|all| !all.is_empty()).unwrap_or(&[]),
        }
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::List(item) | Self::Numbered(item) => std::slice::from_ref(item),
            Self::AnyOf(choices) => choices,
            _ => &[],
        }
    }
}
