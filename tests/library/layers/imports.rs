//! Works out which file or crate each path leads to.

use std::collections::BTreeMap;

use super::source::{Module, Named, Source};

pub struct Crate(BTreeMap<Module, Source>);

pub enum Import {
    File(Module),
    /// Another crate, or a name of the file's own.
    Other(String),
}

impl Crate {
    /// Takes each file's path below `src/`, and its code.
    pub fn new(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let sources = files.iter().map(|(file, code)| Source::new(file.as_ref(), code.as_ref()));
        Self(sources.map(|source| (source.module.clone(), source)).collect())
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.0.values()
    }

    pub fn imports(&self, source: &Source, path: &Named) -> Vec<Import> {
        let (first, rest) = path.segments.split_first().unwrap();
        let through_a_use = || {
            let bound = source.paths.iter().find(|other| other.binding.as_ref() == Some(first))?;
            Some([&self.absolute(source, bound)?, rest].concat())
        };
        match self.absolute(source, path).or_else(through_a_use) {
            Some(path) => self.follow(&source.module, &path).into_iter().map(Import::File).collect(),
            None => vec![Import::Other(first.clone())],
        }
    }

    fn absolute(&self, source: &Source, path: &Named) -> Option<Vec<String>> {
        let here = [&source.module[..], &path.inside].concat();
        let ups = path.segments.iter().take_while(|segment| *segment == "super").count();
        match &*path.segments[0] {
            "crate" => Some(path.segments[1..].to_vec()),
            "self" => Some([&here, &path.segments[1..]].concat()),
            "super" => Some([&here[..here.len() - ups], &path.segments[ups..]].concat()),
            _ => self
                .0
                .contains_key(&[&source.module, &path.segments[..1]].concat())
                .then(|| [&source.module[..], &path.segments].concat()),
        }
    }

    /// The file that `path` is in. What a `mod.rs` above `from` only passes on is traced to where it is from.
    fn follow(&self, from: &Module, path: &[String]) -> Vec<Module> {
        let Some(file) = (1..=path.len()).rev().find_map(|length| self.0.get(&path[..length])) else {
            return Vec::new();
        };
        let mut files = vec![file.module.clone()];
        if let Some((name, rest)) = path[file.module.len()..].split_first()
            && from.starts_with(&file.module)
            && *from != file.module
        {
            for passed in file.paths.iter().filter(|passed| passed.inside.is_empty()) {
                let (Some(binding), Some(origin)) = (&passed.binding, self.absolute(file, passed)) else {
                    continue;
                };
                let globbed = self.0.get(&origin[..origin.len() - 1]).filter(|_| binding == "*");
                if name == "*" || name == binding || globbed.is_some_and(|source| source.defines(name)) {
                    files.extend(self.follow(from, &[&origin, rest].concat()));
                }
            }
        }
        files
    }
}
