//! Requests for lists and their replies, which the HTTP routes and the command line share.
//!
//! Build a [`PredictRequest`] or a [`SimilarRequest`], or [`parse`] one from JSON, and pass it to
//! [`Served::recommend`](crate::live::Served::recommend). [`Question::write_lists`] asks the same for many users.

mod audience;
mod browser;
mod events;
mod field_value;
mod files;
mod history;
mod invalid;
pub(crate) mod limits;
pub(crate) mod options;
mod parse;
mod question;
mod reply;
pub(crate) mod request;
pub(crate) mod rules;
mod scalars;
pub mod search;
mod stock;
mod stock_file;
mod subjects;
mod user;

pub use audience::{Audience, AudienceRequest, Prospect};
pub use browser::BrowserRefusal;
pub use events::{EventsReply, EventsRequest, ReportedEvent};
pub use field_value::FieldValue;
pub use files::WriteListsError;
pub use history::{HistoryEntry, HistoryEvent};
pub use invalid::Invalid;
pub use options::RequestOptions;
pub use parse::{parse, parse_batch};
pub use question::Question;
pub use reply::{Answer, BatchReply, ItemId, ListReply};
pub use request::{BatchRequest, Kind, PopularKind, PopularRequest};
pub use request::{ListRequest, PredictRequest, SearchRequest, SimilarRequest};
pub use rules::{Boost, Param, Pin, flags};
pub use scalars::{Amount, Count, Explain, Id, Time, TimeSchema, present_id, storable_id, storable_item_id};
pub use stock::{ItemsReply, ItemsRequest};
pub use subjects::Subjects;
pub use user::{MergeRequest, UserHistory};
