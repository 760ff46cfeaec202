//! The replies of the list routes.

use alsike_engine::catalog::Field;
use alsike_engine::ids::{IdType, Item, json_integer};
use alsike_engine::recommender::{Explanation, List};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::{Id, Question};
use crate::live::Served;

/// An item's id, in the form that the model shows all of them in.
#[derive(Serialize)]
#[serde(untagged)]
pub enum ItemId<'a> {
    Number(i64),
    Text(&'a str),
}

impl<'a> ItemId<'a> {
    pub fn shown(served: &Served, id: &'a str) -> Self {
        json_integer(id)
            .filter(|_| served.manifest.record.item_id_type == IdType::Number)
            .map_or(Self::Text(id), Self::Number)
    }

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
        out.collect_map(self.fields.iter().map(|field| (&field.name, super::FieldValue(field.column.get(self.row)))))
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
    /// By falling score and then by id, unless `diversity` reorders them.
    recommendations: Vec<Recommendation<'a>>,
    /// `personal` for a known user, `history` for the items sent, `content` for embeddings, and `popular`
    /// when there was nothing to go by.
    source: Source,
    model_version: &'a str,
    /// The ids of `history` or `item_ids` that the model does not know, and ignored.
    #[serde(skip_serializing_if = "<[Id]>::is_empty")]
    #[schema(value_type = Vec<Id>, required = false)]
    unknown_items: &'a [Id],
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
}

/// With every history item listed, `bias` and the contributions add up to the score.
#[derive(Serialize, ToSchema)]
struct Reasons<'a> {
    /// The largest first.
    because: Vec<Reason<'a>>,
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

#[derive(Serialize, ToSchema)]
pub struct BatchReply {
    /// One for each request, in order.
    #[schema(value_type = Vec<ListReply>)]
    pub results: Vec<Box<serde_json::value::RawValue>>,
}

impl<'a> ListReply<'a> {
    pub fn new(user_id: Option<&'a Id>, question: &'a Question, list: &List) -> Self {
        use alsike_engine::recommender::Source as From;
        let served = question.served;
        let fields = |item: Item| question.fields.as_deref().map(|fields| Fields { fields, row: item.row() });
        let reasons = |Explanation { bias, because }: &Explanation| Reasons {
            because: (because.iter())
                .map(|it| Reason {
                    item_id: ItemId::of(served, it.item),
                    contribution: it.score,
                    fields: fields(it.item),
                })
                .collect(),
            bias: *bias,
        };
        // In a loop of their own, so that the CPU overlaps their cache misses.
        let ids: Vec<&str> = list.items.iter().map(|it| served.recommender.model().items.get(it.item.0)).collect();
        let recommendations = list.items.iter().enumerate().map(|(at, scored)| Recommendation {
            item_id: ItemId::shown(served, ids[at]),
            score: scored.score,
            fields: fields(scored.item),
            explanation: list.explanations.get(at).map(reasons),
        });
        Self {
            user_id,
            recommendations: recommendations.collect(),
            source: match list.source {
                From::Personal => Source::Personal,
                From::History => Source::History,
                From::Popular => Source::Popular,
                From::Content => Source::Content,
            },
            model_version: &served.manifest.version,
            unknown_items: &question.unknown_items,
        }
    }
}
