//! Object storage, which is behind the feature `s3`.

mod object;
#[cfg_attr(not(feature = "s3"), path = "left_out.rs")]
mod s3;

pub use object::Object;
pub use s3::Bucket;
