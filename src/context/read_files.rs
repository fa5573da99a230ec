//! The files that a search read, with the uses of each name in them.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::symbols::{Index, Source, Use};

/// The files that were read, by their position in the index.
pub struct ReadFiles<'a> {
    files: HashMap<usize, (&'a Source, HashMap<&'a str, Vec<Use>>)>,
}

impl<'a> ReadFiles<'a> {
    pub fn new(index: &'a Index, sources: Vec<&'a Source>) -> Self {
        let parse = |source: &'a Source| {
            Some((
                index.file(&source.path)?,
                (source, source.uses(index.words())),
            ))
        };
        Self {
            files: sources.into_par_iter().filter_map(parse).collect(),
        }
    }

    pub fn source(&self, file: usize) -> Option<&'a Source> {
        self.files.get(&file).map(|(source, _)| *source)
    }

    pub fn uses(&self, file: usize, name: &str) -> &[Use] {
        self.files
            .get(&file)
            .and_then(|(_, uses)| uses.get(name))
            .map_or(&[], Vec::as_slice)
    }
}
