//! What a page has to bring for scenarios to be answered.

use std::collections::BTreeSet;

use alsike_engine::filter::{Filter, Placeholder};
use alsike_tables::time::date_literal;

use super::page::PageRequest;
use super::scenario::{Scenario, Subject};
use crate::requests::rules::arguments;

#[derive(Default)]
pub(super) struct Needs {
    items: bool,
    text: bool,
    params: BTreeSet<String>,
}

impl Needs {
    pub fn add(&mut self, Scenario { request, subject, .. }: &Scenario) {
        let options = &request.options;
        let conditions = options.filter.iter().chain(options.boost.iter().flatten().map(|boost| &boost.when));
        let placeholders =
            conditions.filter_map(|sql| Filter::parse(sql, date_literal).ok()).flat_map(|it| it.placeholders());
        let mut reads_items = matches!(subject, Subject::Similar(_));
        for placeholder in placeholders {
            match placeholder {
                Placeholder::ItemField(_) => reads_items = true,
                Placeholder::Param(name) if arguments(&options.params).any(|(given, _)| given == name) => {}
                Placeholder::Param(name) => _ = self.params.insert(name),
            }
        }
        self.items |= reads_items && request.item_ids.as_ref().is_none_or(Vec::is_empty);
        self.text |= matches!(subject, Subject::Search) && request.text.is_none() && request.vector.is_none();
    }

    pub fn are_met_by(&self, page: &PageRequest) -> bool {
        (!self.items || page.item_ids.as_ref().is_some_and(|ids| !ids.is_empty()))
            && (!self.text || page.text.is_some())
            && self.params.iter().all(|name| arguments(&page.params).any(|(given, _)| given == *name))
    }
}
