//! Single objects of any bucket.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::bucket::Bucket;

/// Kept for their connections and credentials, and never dropped, which an async thread may not do.
static BUCKETS: Mutex<BTreeMap<String, Arc<Bucket>>> = Mutex::new(BTreeMap::new());

/// Opens an `s3://` URL. It blocks.
pub fn open_object(url: &str) -> Result<Box<dyn Read + Send>, String> {
    let (name, key) =
        url.strip_prefix("s3://").and_then(|rest| rest.split_once('/')).ok_or("the URL names no object")?;
    let mut buckets = BUCKETS.lock().unwrap_or_else(PoisonError::into_inner);
    if !buckets.contains_key(name) {
        let opened = Bucket::at(Path::new(&format!("s3://{name}"))).map_err(|error| error.to_string())?;
        buckets.extend(opened.map(|bucket| (name.into(), Arc::new(bucket))));
    }
    let bucket = buckets[name].clone();
    drop(buckets);
    Ok(Box::new(bucket.open(key).map_err(|error| error.to_string())?))
}
