//! Which rows of a catalogue describe each item.
//!
//! Shops export a row for each further picture or variant, and leave blank there what the product's own row says.

use alsike_engine::ids::Ids;
use alsike_tables::names;
use alsike_tables::table::Among;
use foldhash::HashMap;

use super::cells::FieldCells;
use super::files::Files;

const TITLES: &str = "title name productname producttitle itemname";

/// Whether a field is a variant's own, so that a blank in it is not filled from another row.
pub(super) fn is_of_variant(name: &str) -> bool {
    let name = names::normalized(name);
    ["variant", "option", "sale"].iter().any(|start| name.starts_with(start)) || name == "sku"
}

pub(super) struct ItemRows {
    /// The row of each listed item.
    pub main: Vec<Option<usize>>,
    /// For a main row, the rows that fill its blanks.
    more: HashMap<usize, Vec<usize>>,
    pub skipped: usize,
    pub replaced: usize,
    pub merged: usize,
}

impl ItemRows {
    /// `row_ids` has each row's place in `listed`.
    pub fn new(files: &Files, listed: &Ids, row_ids: &[Option<u32>]) -> Self {
        let fields = Fields(files);
        let mut rows =
            Self { main: vec![None; listed.len()], more: HashMap::default(), skipped: 0, replaced: 0, merged: 0 };
        for (row, id) in row_ids.iter().enumerate() {
            match id.map(|id| &mut rows.main[id as usize]) {
                None => rows.skipped += 1,
                Some(&mut Some(earlier)) if fields.continues(earlier, row) => {
                    rows.more.entry(earlier).or_default().push(row);
                    rows.merged += 1;
                }
                Some(main) => rows.replaced += usize::from(main.replace(row).is_some()),
            }
        }
        let products = fields.products(listed, &rows.main, row_ids.len());
        for (variant, product) in products {
            rows.more.entry(variant).or_default().push(product);
        }
        rows
    }

    /// A main row, and then those that fill its blanks.
    pub fn with_more(&self, main: usize) -> impl Iterator<Item = usize> {
        std::iter::once(main).chain(self.more.get(&main).into_iter().flatten().copied())
    }
}

struct Fields<'a>(&'a Files);

impl Fields<'_> {
    fn named(&self, known: &str) -> Option<usize> {
        self.0.field_names.iter().position(|name| names::is_among(name, known))
    }

    fn text(&self, row: usize, field: usize) -> Option<String> {
        let cell = FieldCells { pieces: &self.0.pieces, field, is_used: &[] }.get(row)?.cell;
        (!cell.is_missing(Among::Text)).then(|| cell.text().into())
    }

    /// Whether a `later` row with the same id only adds to the `earlier`: it lacks the title, or half of all it says.
    fn continues(&self, earlier: usize, later: usize) -> bool {
        let filled: Vec<usize> =
            (0..self.0.field_names.len()).filter(|&field| self.text(earlier, field).is_some()).collect();
        let lost: Vec<usize> = filled.iter().copied().filter(|&field| self.text(later, field).is_none()).collect();
        self.named(TITLES).is_some_and(|title| lost.contains(&title))
            || lost.len() >= 2 && 2 * lost.len() >= filled.len()
    }

    /// The main rows that are variants, each with its product's row. Shopify gives both one `Handle`, and WooCommerce
    /// gives a variant its product's SKU or id as its `Parent`.
    fn products(&self, listed: &Ids, main: &[Option<usize>], rows: usize) -> Vec<(usize, usize)> {
        let shopify = self.named("handle").map(|handle| (handle, vec![handle]));
        let keys = || ["sku", "id"].into_iter().filter_map(|name| self.named(name)).collect();
        let woocommerce = || self.named("regularprice").and(self.named("parent")).map(|parent| (parent, keys()));
        let Some((link, keys)) = shopify.or_else(woocommerce) else { return Vec::new() };
        let mut firsts = HashMap::default();
        for (row, &key) in (0..rows).flat_map(|row| keys.iter().map(move |key| (row, key))) {
            if let Some(text) = self.text(row, key) {
                firsts.entry(text).or_insert(row);
            }
        }
        let product = |variant: usize| {
            let link = self.text(variant, link)?;
            let key = link.strip_prefix("id:").unwrap_or(&link);
            let row = firsts.get(key).copied().or_else(|| main[listed.find(key)? as usize])?;
            (row != variant).then_some((variant, row))
        };
        main.iter().flatten().copied().filter_map(product).collect()
    }
}
