//! One reader of one page, with an empty folder and a Redis of their own.

use std::cell::LazyCell;
use std::fs;
use std::path::PathBuf;

use super::blocks::{self, Block};
use super::{application, data, read, shell};
use crate::support::Sandbox;
use crate::support::own_redis::OwnRedis;

pub struct Reader {
    page: String,
    pub sandbox: Sandbox,
    /// Inside the sandbox, so that a command may write to `..`.
    pub folder: PathBuf,
    redis: LazyCell<OwnRedis>,
}

impl Reader {
    pub fn new(page: &str) -> Self {
        let sandbox = Sandbox::new();
        let folder = sandbox.path("reader");
        fs::create_dir(&folder).unwrap();
        let redis: LazyCell<_> = LazyCell::new(|| OwnRedis::start("redis-server", "", &[]));
        Self { page: page.into(), sandbox, folder, redis }
    }

    pub fn follow(&self, text: &str) {
        for block in blocks::of(text) {
            // The last of these lines places a failure.
            println!("{}:{}", self.page, block.line);
            self.take(&block);
        }
    }

    fn take(&self, block: &Block) {
        match block.mark.as_ref().map(|(kind, detail)| (kind.as_str(), detail.as_str())) {
            None => self.check(block),
            Some(("file", name)) => {
                let path = self.folder.join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, &block.text).unwrap();
                self.check(block);
            }
            Some(("output of", command)) => shell::prints(self, command, &block.text),
            Some(("not run", _reason)) => shell::check_spelling(&block.text),
            Some(("tested by", path)) => {
                let test = read(path);
                let has_lines = block.text.lines().all(|line| test.contains(line.trim()));
                assert!(test.contains(&self.page) || has_lines, "{path} lacks this block");
            }
            Some((other, _)) => panic!("`{other}` is not a mark. CONTRIBUTING.md lists them."),
        }
    }

    fn check(&self, Block { language, text, .. }: &Block) {
        match language.as_str() {
            "sh" => shell::run(self, text),
            "toml" if text.starts_with("[dependencies]") => application::create(self, text),
            "toml" => data::scenario(self, text),
            "json" => data::json(self, text),
            "yaml" => data::pipeline(self, text),
            "rust" => application::build(self, text),
            _ => panic!("nothing checks this block. Mark it, as CONTRIBUTING.md says."),
        }
    }

    /// The text with each Redis URL changed to the reader's own. No other address may be in it.
    pub fn redirect(&self, text: &str) -> String {
        let is_edge = |next: char| next.is_whitespace() || "'\"=".contains(next);
        let redirect = |piece: &str| match piece.split_once("://") {
            None => piece.to_string(),
            Some(("redis" | "rediss", _)) => {
                let edge = &piece[piece.trim_end_matches(is_edge).len()..];
                format!("redis://{}{edge}", self.redis.address())
            }
            Some(_) => panic!("no test may call {piece}. Mark the block `not run`."),
        };
        text.split_inclusive(is_edge).map(redirect).collect()
    }
}
