//! The tables that can be exported from what is in service.

use std::ops::Range;

use alsike_engine::content::Embeddings;
use alsike_engine::ids::{Ids, Item};
use alsike_engine::matrix::floats;
use alsike_engine::recommender::{DotProduct, Profile, QueryError, Recommender};
use rayon::prelude::*;

use alsike_tables::names;

/// Rows that are turned into text side by side.
const TEXT_ROWS: usize = 4096;

pub struct Vectors<'a> {
    /// Letters, digits and `_` alone.
    pub name: String,
    pub ids: Vec<&'a str>,
    pub width: usize,
    /// Embeddings are compared by cosine, and factors by inner product.
    pub is_embedding: bool,
    row: Box<dyn Fn(usize) -> Vec<f32> + Sync + Send + 'a>,
}

impl<'a> Vectors<'a> {
    fn of_items(
        recommender: &'a Recommender,
        name: String,
        width: usize,
        vector: impl Fn(Item) -> Vec<f32> + Sync + Send + 'a,
        keep: impl Fn(Item) -> bool,
    ) -> Self {
        let items: Vec<Item> = recommender.listable().filter(|&item| keep(item)).collect();
        let ids = items.iter().map(|item| recommender.model().items.get(item.0)).collect();
        Self { name, ids, width, is_embedding: false, row: Box::new(move |row| vector(items[row])) }
    }

    pub fn items(recommender: &'a Recommender) -> Self {
        let product = DotProduct::new(recommender.model());
        Self::of_items(recommender, "item_factors".into(), product.width(), move |item| product.item(item), |_| true)
    }

    /// `profile` gives a user's history, live events included.
    pub fn users(
        recommender: &'a Recommender,
        users: &'a Ids,
        profile: impl Fn(&str) -> Profile<'a> + Sync + Send + 'a,
    ) -> Self {
        let product = DotProduct::new(recommender.model());
        let ids: Vec<&str> = users.iter().filter(|id| profile(id).has_factors()).collect();
        let listed = ids.clone();
        let row = Box::new(move |row: usize| product.user(&profile(listed[row])));
        Self { name: "user_factors".into(), ids, width: product.width(), is_embedding: false, row }
    }

    /// One table for each embedding column.
    pub fn embeddings(recommender: &'a Recommender) -> Result<Vec<Self>, QueryError> {
        let model = recommender.model();
        let spaces = &recommender.embeddings()?.spaces;
        let table = |at: usize| {
            let plain: String = names::normalized(&spaces[at].name).chars().filter(char::is_ascii).take(24).collect();
            let name = if spaces.len() == 1 { "embeddings".into() } else { format!("embeddings_{}_{plain}", at + 1) };
            let values =
                move |item| &floats(&model.embedding(item)[Embeddings::blocks_of(spaces, at)])[..spaces[at].width];
            let has = |item| values(item).iter().any(|&value| value != 0.0);
            Self {
                is_embedding: true,
                ..Self::of_items(recommender, name, spaces[at].width, move |item| values(item).into(), has)
            }
        };
        Ok((0..spaces.len()).map(table).collect())
    }

    pub fn column(&self) -> &'static str {
        if self.is_embedding { "embedding" } else { "features" }
    }

    pub(crate) fn values(&self, rows: Range<usize>) -> Vec<f32> {
        rows.into_par_iter().map(&self.row).collect::<Vec<_>>().concat()
    }

    /// `vector` is JSON.
    pub(super) fn document(&self, id: &str, is_number: bool, vector: &str) -> String {
        let id = if is_number { id.into() } else { serde_json::Value::from(id).to_string() };
        format!(r#"{{"id":{id},"{}":{vector}}}"#, self.column())
    }

    /// Hands over, in order, what `line` makes of each id and its vector as JSON.
    pub(super) fn each_line(
        &self,
        line: impl Fn(&str, &str) -> String + Sync,
        mut take: impl FnMut(&str) -> std::io::Result<()>,
    ) -> std::io::Result<()> {
        let text = |row: usize| Ok(line(self.ids[row], &serde_json::to_string(&(self.row)(row))?));
        (0..self.ids.len()).step_by(TEXT_ROWS).try_for_each(|start| {
            let rows = (start..self.ids.len().min(start + TEXT_ROWS)).into_par_iter();
            rows.map(text).collect::<std::io::Result<Vec<_>>>()?.iter().try_for_each(|text| take(text))
        })
    }
}
