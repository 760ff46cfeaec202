//! Lends the server the encoders of `enrich`.

pub fn maker(_: Option<std::path::PathBuf>) -> alsike_server::EncoderMaker {
    Box::new(|_| Err("this build has no encoders".into()))
}
