//! The types of event of the files and the live state together.

use std::collections::{BTreeMap, BTreeSet};

use alsike_engine::event_class::EventClass;
use alsike_engine::events::Meaning;
use alsike_engine::ids::Ids;
use alsike_engine::weighting::ValueKind;
use alsike_store::events::MAX_EVENT_TYPES;
use alsike_store::events::types::{known_class, unknown_class};
use alsike_store::events::words::{CLASS_NAMES, class_name};

pub(super) struct Vocabulary<'a> {
    /// The log's, and then the live events' others.
    names: Ids,
    /// Of each name, if anything says.
    known: Vec<Option<EventClass>>,
    given: &'a BTreeMap<String, EventClass>,
    of_files: BTreeSet<String>,
    values: ValueKind,
}

impl<'a> Vocabulary<'a> {
    pub fn new(meaning: &Meaning, of_files: BTreeSet<String>, given: &'a BTreeMap<String, EventClass>) -> Self {
        let names: Ids = [""].into_iter().chain(meaning.kinds.iter().map(String::as_str)).collect();
        let known = names.iter().map(|name| known_class(name, given)).collect();
        Self { names, known, given, of_files, values: meaning.values }
    }

    fn unknown(&self) -> EventClass {
        unknown_class(self.values, self.of_files.iter().any(|name| !name.is_empty()))
    }

    /// The number of a type, which is added if it is new. Once a client has made up too many, it gets its class's name.
    pub fn intern(&mut self, name: &str) -> u8 {
        if let Some(kind) = self.names.find(name) {
            return kind as u8;
        }
        let class = known_class(name, self.given);
        let is_crowded = self.names.len() + CLASS_NAMES.len() > MAX_EVENT_TYPES;
        let name = if is_crowded { class_name(class.unwrap_or(self.unknown())) } else { name };
        if self.names.len() <= MAX_EVENT_TYPES && self.names.intern(name) as usize == self.known.len() {
            self.known.push(known_class(name, self.given));
        }
        self.names.find(name).unwrap_or(0) as u8
    }

    pub fn known_class(&self, kind: u8) -> Option<EventClass> {
        self.known[usize::from(kind)]
    }

    pub fn class(&self, kind: u8) -> EventClass {
        self.known_class(kind).unwrap_or(self.unknown())
    }

    pub fn write_to(self, meaning: &mut Meaning) {
        let classes = self.names.iter().zip(0..=u8::MAX).map(|(name, kind)| (name.to_owned(), self.class(kind)));
        meaning.classes = classes.skip(usize::from(!self.of_files.contains(""))).collect();
        meaning.kinds = self.names.iter().map(String::from).collect();
        meaning.file_kinds = self.of_files;
    }
}
