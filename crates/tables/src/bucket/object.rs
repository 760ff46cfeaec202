//! An entry of a listing.

pub struct Object {
    /// Below the URL. Empty for the object that the URL itself names.
    pub name: String,
    pub bytes: u64,
    pub modified: alsike_engine::time::Millis,
}
