//! Finds items by their title or id, among all that the catalogue has: also those that no list can hold.

use alsike_engine::catalog::{Field, Value};
use alsike_engine::ids::Item;
use alsike_state::ItemChange;
use foldhash::HashSet;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Served;

/// Letters that people type as others, and that Unicode does not take apart.
const PLAIN_LETTERS: [(char, &str); 8] =
    [('ß', "ss"), ('æ', "ae"), ('œ', "oe"), ('ø', "o"), ('ł', "l"), ('đ', "d"), ('ı', "i"), ('’', "'")];

/// In lower case and with no accents.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let bare = text.nfkd().filter(|&letter| !is_combining_mark(letter)).collect::<String>().to_lowercase();
    PLAIN_LETTERS.iter().fold(bare, |text, &(letter, plain)| text.replace(letter, plain))
}

impl Served {
    /// The ids of up to `count` items: one whose id is `text`, and then those with each of its words in their `title`,
    /// or in their id if there is no such field. The popular come first, and those with no events last.
    pub fn look_up(&self, text: &str, title: Option<&Field>, count: usize) -> Vec<String> {
        let model = self.recommender.model();
        let text = folded(text.trim());
        let changed: HashSet<String> = self.changed_items().into_iter().collect();
        let mut added = Vec::from_iter(changed.iter().map(String::as_str).filter(|id| self.listed.row(id).is_none()));
        added.sort_unstable();
        let every_id = || self.listed.ids().iter().chain(added.iter().copied());

        let title_of = |id: &str, field: &Field| {
            if let Some(item) = model.find_item(id) {
                return if let Value::Text(title) = field.column.get(item.row()) { Some(folded(title)) } else { None };
            }
            let fields = match changed.contains(id) {
                true => self.item(id)?.fields,
                false => self.listed.input(id, &ItemChange::default(), std::slice::from_ref(&field.name)),
            };
            fields.get(&field.name)?.as_str().map(folded)
        };
        let has_words = |id: &&str| {
            let searched = title.map_or_else(|| Some(folded(id)), |field| title_of(id, field)).unwrap_or_default();
            text.split_whitespace().all(|word| searched.contains(word))
        };

        let popular = self.recommender.most_popular();
        let mut has_events = vec![false; model.items.len()];
        popular.iter().for_each(|item| has_events[item.row()] = true);
        let others = every_id().filter(|id| model.find_item(id).is_none_or(|item| !has_events[item.row()]));
        let by_title = popular.iter().map(|&Item(row)| model.items.get(row)).chain(others).filter(has_words);
        let by_id = every_id().filter(|id| !text.is_empty() && folded(id) == text);
        let mut seen = HashSet::default();
        let found = by_id.chain(by_title).filter(|id| self.known_item(id).is_some() && seen.insert(*id));
        found.take(count).map(String::from).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn case_and_accents_do_not_count() {
        assert_eq!(super::folded("AMÉLIE’s Straße, Łódź, İ"), "amelie's strasse, lodz, i");
    }
}
