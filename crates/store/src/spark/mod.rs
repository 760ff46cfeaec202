//! A saved `ALSModel` of Spark: `metadata`, `userFactors` and `itemFactors`.

mod read;
mod write;

pub use read::{SparkSettings, histories, read};
pub(crate) use read::{is_saved_model, version};
pub(crate) use write::write;

const CLASS: &str = "org.apache.spark.ml.recommendation.ALSModel";
const METADATA: &str = "metadata";

/// The folders of one side. The second is ours: it maps the integers of the first to other ids.
struct Folders {
    factors: &'static str,
    ids: &'static str,
}

const USERS: Folders = Folders { factors: "userFactors", ids: "userIds" };
const ITEMS: Folders = Folders { factors: "itemFactors", ids: "itemIds" };
const ORIGINAL_ID: &str = "original_id";
