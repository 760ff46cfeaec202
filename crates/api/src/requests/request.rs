//! What a list can be asked for.

use serde::de::MapAccess;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::history::HistoryEntry;
use super::invalid::Invalid;
use super::limits::Bounded;
use super::options::{MAX_IDS, OwnKeys, RequestOptions};
use super::question::Question;
use super::reply::Answer;
use super::scalars::{Explain, Id};
use crate::live::Served;

pub(crate) const MAX_CART: usize = 1000;
pub(crate) const MAX_VECTOR: usize = 100_000;

/// A request for one list.
pub trait ListRequest {
    /// Checks the request against one version, and finds its ids there.
    fn question<'a>(&'a self, served: &'a Served) -> Result<Question<'a>, Invalid>;
}

impl Served {
    /// Ranks the list that a [`PredictRequest`], a [`SimilarRequest`] or a [`PopularRequest`] asks for.
    pub fn recommend<'a>(&'a self, request: &'a impl ListRequest) -> Result<Answer<'a>, Invalid> {
        request.question(self)?.answer()
    }
}

/// Parses a request's own keys beside its options. A key may name a function from the type that it is parsed as.
macro_rules! own_keys {
    ($request:ident { $($key:ident $(: $unwrap:expr)?),* }) => {
        impl OwnKeys for $request {
            const KEYS: &[&str] = &[$(stringify!($key)),*];

            fn read<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
                $(if key == stringify!($key) {
                    self.$key = map.next_value()$(.map($unwrap))??;
                })*
                Ok(())
            }
        }

        impl<'de> Deserialize<'de> for $request {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                Self::split(input).map(|(request, options)| Self { options, ..request })
            }
        }
    };
}
pub(crate) use own_keys;

/// Needs `user_id`, `history` or both.
#[derive(Clone, Debug, Default, ToSchema)]
pub struct PredictRequest {
    /// An unknown user gets the popular list.
    pub user_id: Option<Id>,
    /// What a visitor has just done, or what comes after the user's stored history. The oldest goes first, unless
    /// the entries have timestamps.
    #[schema(max_items = 100000)]
    pub history: Option<Vec<HistoryEntry>>,
    /// Names the history items behind each score: `true` for the ten largest, or a count.
    pub explain: Option<Explain>,
    #[serde(flatten)]
    #[schema(inline)]
    pub options: RequestOptions,
}
own_keys!(PredictRequest { user_id, history: Bounded::<_, MAX_IDS>::inner, explain });

#[derive(Clone, Debug, Default, ToSchema)]
pub struct SimilarRequest {
    /// One item, or a cart. None of them is in the list.
    #[schema(min_items = 1, max_items = 1000)]
    pub item_ids: Vec<Id>,
    pub kind: Option<Kind>,
    /// Leaves out what this user has seen.
    pub user_id: Option<Id>,
    #[serde(flatten)]
    #[schema(inline)]
    pub options: RequestOptions,
}
own_keys!(SimilarRequest { item_ids: |cart: Bounded<_, MAX_CART>| cart.0, kind, user_id });

/// What most users take, live events included.
#[derive(Clone, Debug, Default, ToSchema)]
pub struct PopularRequest {
    pub kind: Option<PopularKind>,
    /// Leaves out what this user has seen.
    pub user_id: Option<Id>,
    #[serde(flatten)]
    #[schema(inline)]
    pub options: RequestOptions,
}
own_keys!(PopularRequest { kind, user_id });

/// Needs one of `text`, `image` and `vector`.
#[derive(Clone, Debug, Default, ToSchema)]
pub struct SearchRequest {
    pub text: Option<String>,
    /// A picture file in base64, bare or as a `data:` URL.
    pub image: Option<String>,
    /// As long as the catalogue's embeddings.
    pub vector: Option<Vec<f32>>,
    /// Which embedding column to search, if several fit.
    pub column: Option<String>,
    /// Leans towards this user's taste, and leaves out what they have seen.
    pub user_id: Option<Id>,
    #[serde(flatten)]
    #[schema(inline)]
    pub options: RequestOptions,
}
own_keys!(SearchRequest { text, image, vector: Bounded::<_, MAX_VECTOR>::inner, column, user_id });

#[derive(ToSchema)]
pub struct BatchRequest {
    #[schema(max_items = 1000)]
    pub requests: Vec<PredictRequest>,
}

/// `taste`: liked by the same kind of people. `together`: taken in one basket more often than by chance. `content`: alike in
/// their embeddings.
#[derive(Clone, Copy, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Taste,
    Together,
    Content,
}

/// `popular`: taken by the most users. `trending`: taken lately by more users than is usual for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PopularKind {
    #[default]
    Popular,
    Trending,
}

impl PredictRequest {
    /// Asks for a user's list.
    pub fn for_user(id: impl Into<Id>) -> Self {
        Self { user_id: Some(id.into()), ..Self::default() }
    }

    /// Asks for the list of a visitor who has taken these items.
    pub fn for_history(items: impl IntoIterator<Item = impl Into<Id>>) -> Self {
        Self { history: Some(items.into_iter().map(|id| HistoryEntry::Item(id.into())).collect()), ..Self::default() }
    }

    /// The same request with other options.
    pub fn with_options(self, options: RequestOptions) -> Self {
        Self { options, ..self }
    }

    /// How many history items it asks to have named for each score.
    pub fn reasons(&self) -> usize {
        self.explain.map_or(0, Explain::count)
    }

    /// Whether it asks for no more than a page of a user's plain list.
    pub fn is_basic(&self) -> bool {
        matches!(self, Self { user_id: _, history: None, explain: None, options } if options.is_paging_only())
    }
}

impl ListRequest for PredictRequest {
    fn question<'a>(&'a self, served: &'a Served) -> Result<Question<'a>, Invalid> {
        if self.user_id.is_none() && self.history.is_none() {
            return Err(Invalid::at("user_id", "is required, unless there is a history"));
        }
        let question = Question::new(served, self.user_id.as_ref(), &self.options)?;
        question.explained(self.explain).after(self.history.as_deref().unwrap_or_default())
    }
}

impl SimilarRequest {
    /// Asks for items like one item or a cart.
    pub fn for_items(items: impl IntoIterator<Item = impl Into<Id>>) -> Self {
        Self { item_ids: items.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl ListRequest for SimilarRequest {
    fn question<'a>(&'a self, served: &'a Served) -> Result<Question<'a>, Invalid> {
        let question = Question::new(served, self.user_id.as_ref(), &self.options)?;
        question.about_items(&self.item_ids)?.of_similar(self.kind.unwrap_or_default())
    }
}

impl ListRequest for PopularRequest {
    fn question<'a>(&'a self, served: &'a Served) -> Result<Question<'a>, Invalid> {
        Ok(Question::new(served, self.user_id.as_ref(), &self.options)?.of_popular(self.kind.unwrap_or_default()))
    }
}

impl SearchRequest {
    /// With its options, and nothing to search for until [`Question::near`] gives it a vector.
    pub fn question<'a>(&'a self, served: &'a Served) -> Result<Question<'a>, Invalid> {
        Question::new(served, self.user_id.as_ref(), &self.options)
    }
}
