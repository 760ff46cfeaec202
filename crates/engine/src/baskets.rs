//! What was taken together.

use crate::cooccurrence::MAX_ITEMS_PER_GROUP;
use crate::event_class::{EventClass, Marks};
use crate::events::Event;
use crate::ids::User;
use crate::model::Model;
use crate::sparse::CsrIndices;

/// The baskets of users and then those of nobody, with the events that `together` takes. Each holds distinct items in
/// ascending order. One with hundreds of items is a batch of orders or a bot, and is left out.
///
/// With a `step` above 1, it takes only one in so many users and anonymous baskets.
pub fn baskets(model: &Model, step: usize) -> CsrIndices {
    let histories = &model.histories;
    let weighting = model.weighting();
    let classes = [EventClass::Purchase].into_iter().chain(model.settings.types().map(|(_, class)| class));
    let is_taken: Vec<bool> = classes.map(|class| model.settings.together.takes(Marks::of_class(class))).collect();
    let mut baskets = CsrIndices::default();
    let mut lines = Vec::new();
    for user in (0..model.users.len() as u32).step_by(step).map(User) {
        let liked: Vec<u32> =
            histories.of_ordinary(user, weighting).filter(|&pair| weighting.likes(pair)).map(|it| it.item.0).collect();
        let counts = |event: &Event| is_taken[usize::from(event.kind)] && liked.binary_search(&event.item).is_ok();
        lines.clear();
        lines.extend(
            histories.events(user).into_iter().filter(counts).filter_map(|it| Some((it.basket_key()?, it.item))),
        );
        lines.sort_unstable();
        lines.dedup();
        for basket in lines.chunk_by(|a, b| a.0 == b.0).filter(|basket| basket.len() <= MAX_ITEMS_PER_GROUP) {
            baskets.push_row(basket.iter().map(|&(_, item)| item));
        }
    }
    let anonymous =
        (0..histories.anonymous_baskets.rows()).step_by(step).map(|basket| histories.anonymous_baskets.row(basket));
    anonymous
        .filter(|items| items.len() <= MAX_ITEMS_PER_GROUP)
        .for_each(|items| baskets.push_row(items.iter().copied()));
    baskets
}
