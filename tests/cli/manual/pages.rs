//! The pages of the manual, as prose and fenced blocks.

use crate::manual::in_repository;

pub struct Page {
    /// From the root of the repository.
    pub path: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub language: String,
    pub text: String,
}

/// The README and all of docs/.
pub fn all() -> Vec<Page> {
    let names = in_repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let docs = names.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md"));
    let mut paths: Vec<_> = docs.chain(["README.md".into()]).collect();
    paths.sort();
    paths.iter().map(|path| Page::read(path)).collect()
}

impl Page {
    pub fn read(path: &str) -> Self {
        let text = std::fs::read_to_string(in_repository(path)).expect(path);
        let mut page = Self { path: path.into(), prose: String::new(), blocks: Vec::new() };
        let mut open: Option<Block> = None;
        for line in text.lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(language), None) => {
                    open = Some(Block { language: language.into(), text: String::new() })
                }
                (Some(_), Some(_)) => page.blocks.extend(open.take()),
                (None, Some(block)) => block.text += &format!("{line}\n"),
                (None, None) => page.prose += &format!("{line}\n"),
            }
        }
        assert!(open.is_none(), "{path}: a block is not closed");
        page
    }

    pub fn first_block(&self, language: &str) -> &str {
        &self.blocks.iter().find(|block| block.language == language).expect(language).text
    }
}
