//! The names of the files of a version.

pub(super) const USER_FACTORS: &str = "user_factors.parquet";
pub(super) const ITEM_FACTORS: &str = "item_factors.parquet";
pub(super) const ITEM_GRAM: &str = "item_gram.parquet";
pub(super) const ITEM_WEIGHTS: &str = "item_weights.parquet";
pub(super) const HISTORIES: &str = "histories.parquet";
pub(super) const REPEATS: &str = "repeats.parquet";
pub(super) const ANONYMOUS_BASKETS: &str = "anonymous_baskets.parquet";
pub(super) const NEIGHBOURS: &str = "neighbours.parquet";
pub(super) const NEXT_LINKS: &str = "next_links.parquet";
pub(super) const SOON_LINKS: &str = "soon_links.parquet";
pub(super) const SOURCE_FACTORS: &str = "source_factors.parquet";
pub(super) const TARGET_FACTORS: &str = "target_factors.parquet";
pub(super) const CATALOG: &str = "catalog.parquet";
pub(super) const EMBEDDINGS: &str = "embeddings.parquet";
pub(super) const LANDMARKS: &str = "landmarks.parquet";
pub(super) const LANDMARK_WEIGHTS: &str = "landmark_weights.parquet";
pub(super) const LIFTED_FACTORS: &str = "lifted_factors.parquet";
pub(super) const CONTENT_LINKS: &str = "content_links.parquet";

pub(super) const LINK_COLUMNS: [&str; 3] = ["item_row", "neighbour_row", "weight"];
