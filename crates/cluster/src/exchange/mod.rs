//! What the processes of a cluster hand to each other, and how a log is cut into shards of whole users.

mod changes;
mod contents;
mod histories;
mod parcel;
mod shard;
mod users;

pub use changes::Changes;
pub use contents::Contents;
pub use histories::HistoriesBuilder;
pub use parcel::Parcel;
pub use shard::{Census, Findings, Shard, cut};
pub use users::{among_items, united};
