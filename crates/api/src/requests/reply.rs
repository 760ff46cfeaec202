//! The replies of the list routes.

use std::borrow::Cow;

use alsike_engine::catalog::Field;
use alsike_engine::filter::correct;
use alsike_engine::ids::{IdType, Item, json_integer};
use alsike_engine::recommender::{Explanation, List};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::field_value::FieldValue;
use super::invalid::Invalid;
use super::question::{Question, Ranked};
use super::scalars::Id;
use crate::live::Served;

/// An item's id, in the form that the model shows all of them in.
#[derive(Serialize)]
#[serde(untagged)]
pub enum ItemId<'a> {
    Number(i64),
    Text(Cow<'a, str>),
}

impl std::fmt::Display for ItemId<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

impl<'a> ItemId<'a> {
    /// Shows any id, whether the model knows it or not.
    pub fn shown(served: &Served, id: &'a str) -> Self {
        json_integer(id)
            .filter(|_| served.manifest.record.item_id_type == IdType::Number)
            .map_or(Self::Text(id.into()), Self::Number)
    }

    pub(super) fn into_owned(self) -> ItemId<'static> {
        match self {
            Self::Number(number) => ItemId::Number(number),
            Self::Text(text) => ItemId::Text(text.into_owned().into()),
        }
    }

    /// Shows the id of a row of the model.
    pub fn of(served: &'a Served, item: Item) -> Self {
        Self::shown(served, served.recommender.model().items.get(item.0))
    }
}

/// Some fields of one row of the catalogue.
struct Fields<'a> {
    fields: &'a [&'a Field],
    row: usize,
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.fields.iter().map(|field| (&field.name, FieldValue(field.column.get(self.row)))))
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Source {
    Personal,
    History,
    Popular,
    Content,
}

#[derive(Serialize, ToSchema)]
pub struct ListReply<'a> {
    /// As it was sent.
    #[schema(value_type = Option<Id>, required = true)]
    user_id: Option<&'a Id>,
    /// By falling score and then by id, unless `diversity`, `pin` or a fill reorders them.
    recommendations: Vec<Recommendation<'a>>,
    /// `personal` for a known user, `history` for the items sent, `content` for embeddings, and `popular`
    /// when there was nothing to go by.
    source: Source,
    model_version: &'a str,
    /// The ids of `history`, `item_ids` or `pin` that the model does not know, and ignored.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[schema(value_type = Vec<Id>, required = false)]
    unknown_items: &'a [&'a Id],
    /// Present if the list is empty, and its `filter` has a value that is near one that items have. Never in a page.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Recommendation<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    score: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    fields: Option<Fields<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<Reasons<'a>>,
    /// Present if a pin put it here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pinned: bool,
    /// Present if it comes from the scenario's `fill_from`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    filled: bool,
}

/// With every history item listed, `bias` and the contributions add up to the score.
#[derive(Serialize, ToSchema)]
struct Reasons<'a> {
    /// The largest first.
    #[schema(value_type = Vec<Reason>)]
    because: Because<'a>,
    /// The mean rating plus the item's bias for an explicit model, and otherwise 0.
    bias: f32,
}

#[derive(Serialize, ToSchema)]
struct Reason<'a> {
    #[schema(value_type = Id)]
    item_id: ItemId<'a>,
    contribution: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    fields: Option<Fields<'a>>,
}

/// Makes each [`Reason`] as it is serialised, since a list may have a million.
struct Because<'a>(&'a Question<'a>, &'a Explanation);

impl Serialize for Because<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(question, explanation) = self;
        out.collect_seq(explanation.because.iter().map(|reason| Reason {
            item_id: ItemId::of(question.served, reason.item),
            contribution: reason.score,
            fields: question.fields_of(reason.item),
        }))
    }
}

#[derive(ToSchema)]
pub struct BatchReply<'a> {
    /// One for each request, in order.
    pub results: Vec<ListReply<'a>>,
}

/// A ranked list. It serialises as the JSON reply of the list routes.
pub struct Answer<'a> {
    /// What was asked.
    pub question: Question<'a>,
    /// The items as rows of the model, with their source and reasons.
    pub list: List,
    /// How many of its last items come from a fill.
    pub filled: usize,
}

impl<'a> Question<'a> {
    /// Ranks the list.
    pub fn answer(self) -> Result<Answer<'a>, Invalid> {
        let Ranked { list, filled } = self.rank()?;
        Ok(Answer { list, filled, question: self })
    }

    fn fields_of(&self, item: Item) -> Option<Fields<'_>> {
        self.fields.as_deref().map(|fields| Fields { fields, row: item.row() })
    }
}

impl Answer<'_> {
    /// The id and score of each item, in the order of the list.
    pub fn items(&self) -> impl ExactSizeIterator<Item = (&str, f32)> {
        let ids = &self.question.served.recommender.model().items;
        self.list.items.iter().map(|scored| (ids.get(scored.item.0), scored.score))
    }

    pub(crate) fn reply(&self) -> ListReply<'_> {
        use alsike_engine::recommender::Source as From;
        let Self { question, list, filled } = self;
        let own = list.items.len() - filled;
        // The ids are looked up in a loop of their own, so that the CPU overlaps their cache misses.
        let items = Vec::from_iter(self.items());
        let recommendations = items.into_iter().enumerate().map(|(at, (id, score))| Recommendation {
            item_id: ItemId::shown(question.served, id),
            score,
            fields: question.fields_of(list.items[at].item),
            explanation: list.explanations.get(at).map(|it| Reasons { because: Because(question, it), bias: it.bias }),
            pinned: at < own && list.pinned.contains(list.items[at].item),
            filled: at >= own,
        });
        ListReply {
            user_id: question.user_id,
            recommendations: recommendations.collect(),
            source: match list.source {
                From::Personal => Source::Personal,
                From::History => Source::History,
                From::Popular => Source::Popular,
                From::Content => Source::Content,
            },
            model_version: &question.served.manifest.version,
            unknown_items: &question.unknown_items,
            hint: None,
        }
    }

    fn hint(&self) -> Option<String> {
        let filter = self.question.options.filter.as_ref().filter(|_| self.list.items.len() == self.filled)?;
        let catalog = self.question.served.recommender.model().catalog.as_ref()?;
        Some(format!("filter: {}", correct::with_nearest_values(&filter.sql, &catalog.fields)?))
    }
}

impl Serialize for Answer<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        ListReply { hint: self.hint(), ..self.reply() }.serialize(out)
    }
}
