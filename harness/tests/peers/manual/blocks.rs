//! A page's code blocks, each with the comment on the line above it.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

pub struct Block {
    pub line: usize,
    pub language: String,
    pub text: String,
    /// `<!-- file: a.toml -->` gives `file` and `a.toml`.
    pub mark: Option<(String, String)>,
}

pub fn of(page: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut events = Parser::new(page).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(Tag::CodeBlock(kind)) = event else { continue };
        let language = match kind {
            CodeBlockKind::Fenced(language) => language.into_string(),
            CodeBlockKind::Indented => String::new(),
        };
        let text = events.by_ref().map_while(|(event, _)| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        let before = &page[..range.start];
        let line = before.matches('\n').count() + 1;
        blocks.push(Block { line, language, text: text.collect(), mark: mark(before) });
    }
    blocks
}

fn mark(before: &str) -> Option<(String, String)> {
    let comment = before.trim_end().lines().last()?.trim().strip_prefix("<!--")?;
    let (kind, detail) = comment.strip_suffix("-->")?.split_once(':')?;
    (!detail.trim().is_empty()).then(|| (kind.trim().into(), detail.trim().into()))
}
