//! Whole tables in and out, as Arrow batches.
