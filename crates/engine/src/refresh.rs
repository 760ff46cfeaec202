//! Gives a trained model new embeddings, without training it again.

use std::sync::Arc;

use crate::content::{ColdStartFactors, Content, Fresh, TASK_ROWS, is_present};
use crate::ids::{Item, plain_integer};
use crate::matrix::{Block, Matrix, zeros};
use crate::model::Model;
use crate::simd::add_scaled;
use crate::top::Scored;

impl Model {
    /// The model with other embeddings for some ids, of which none is named twice. New ids get the next rows.
    pub fn with_embeddings(&self, changes: Vec<(&str, Vec<Block>)>) -> Self {
        let mut model = self.clone();
        let Some(content) = self.content.as_deref() else { return model };
        let mut changed = Vec::new();
        for (id, embedding) in changes {
            match self.find_item(id) {
                Some(item) if self.embedding(item) != embedding => changed.push((item, embedding)),
                None if is_present(&embedding) => {
                    changed.push((Item(Arc::make_mut(&mut model.items).intern(id)), embedding))
                }
                _ => {}
            }
        }
        if model.items.len() > self.items.len() {
            let added = std::iter::repeat_n(content.scale.new_trend, model.items.len() - self.items.len());
            model.trend = self.trend.iter().copied().chain(added).collect();
        }
        for batch in changed.chunks(TASK_ROWS) {
            for ((item, embedding), cold_start) in batch.iter().zip(self.cold_starts(content, batch)) {
                let place = content.embeddings.items.place_of(model.items.get(item.0));
                let cold_start = Some(cold_start).filter(|_| !self.has_events(*item));
                let is_rankable = cold_start.is_none() || is_present(embedding);
                let fresh = Fresh { embedding: embedding.clone(), cold_start, is_rankable, place };
                Arc::make_mut(&mut model.fresh).insert(*item, fresh);
            }
        }
        model
    }

    fn cold_starts(&self, content: &Content, batch: &[(Item, Vec<Block>)]) -> Vec<ColdStartFactors> {
        let directions = Matrix::directions(batch.len(), content.embeddings.rows.width(), |at| &batch[at].1);
        let mapped = content.map.apply(&directions, &self.settings.objective);
        let (boost, link_weight) = match (&content.lift, self.settings.content) {
            (Some(_), Some(settings)) => (content.scale.boost, settings.link_weight),
            _ => (1.0, 0.0),
        };
        let items: Vec<Item> = batch.iter().map(|(item, _)| *item).collect();
        let cold_start = |(at, mut links): (usize, Vec<Scored>)| {
            let scaled = |scale: f32| {
                let mut factors = zeros(self.settings.factors);
                add_scaled(&mut factors, scale * f32::from(is_present(&batch[at].1)), mapped.factors.row(at));
                factors
            };
            links.iter_mut().for_each(|link| link.score *= boost * link_weight);
            links.retain(|link| link.score > 0.0);
            ColdStartFactors { factors: scaled(1.0), bias: mapped.bias(at), lifted: scaled(boost), links }
        };
        content.anchors.links(&items, &directions).into_iter().enumerate().map(cold_start).collect()
    }

    /// Sorts items by id, although those added since training lie at the end.
    pub(crate) fn id_order(&self, item: Item) -> impl Ord {
        let id = self.items.get(item.0);
        match self.fresh.get(item).filter(|_| item.row() >= self.factors.items.factors.rows()) {
            Some(fresh) => (fresh.place, false, self.items.are_numbers().then(|| plain_integer(id)), id),
            None => (item.row(), true, None, id),
        }
    }
}
