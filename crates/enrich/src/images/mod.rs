//! Finds and reads the image that a cell names, within the limits of its column.

mod image;
mod web;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use alsike_tables::rows::open_object;
use reqwest::Url;

pub(crate) use self::image::{Image, extension};
use crate::cache::Key;
use crate::control::Call;
use crate::error::ModelError;
use crate::spec::Spec;
use web::Web;

pub(crate) const MAX_BYTES: u64 = 20 << 20;
pub(crate) const MAX_PIXELS: u64 = 50_000_000;
const HOW_TO_ALLOW: &str = "see image_folder and allow_paths, or for serve --images and --allow-path";

pub(crate) fn is_object_url(text: &str) -> bool {
    text.starts_with("s3://")
}

/// The file or S3 URL with its links followed, if it lies below one of `folders`.
pub(crate) fn resolve_within<'a>(path: &Path, folders: impl IntoIterator<Item = &'a PathBuf>) -> Option<PathBuf> {
    let resolve = |path: &Path| match path.to_str().filter(|text| is_object_url(text)) {
        Some(url) => url.split('/').all(|part| part != "..").then(|| path.to_path_buf()),
        None => path.canonicalize().ok(),
    };
    resolve(path).filter(|path| folders.into_iter().filter_map(|it| resolve(it)).any(|it| path.starts_with(it)))
}

enum ImageSource {
    Inline(Vec<u8>),
    File(PathBuf),
    Object(String),
    Web(Url),
}

pub(crate) struct Images {
    folder: Option<PathBuf>,
    /// The image folder, and whatever else is allowed.
    allowed: Vec<PathBuf>,
    max_bytes: u64,
    max_pixels: u64,
    web: Web,
}

impl Images {
    pub fn new(spec: &Spec) -> Self {
        Self {
            folder: spec.image_folder.clone(),
            allowed: spec.image_folder.iter().cloned().chain(spec.allow_paths.iter().map(PathBuf::from)).collect(),
            max_bytes: spec.max_image_bytes.unwrap_or(MAX_BYTES),
            max_pixels: spec.max_image_pixels.unwrap_or(MAX_PIXELS),
            web: Web::new(spec.allow_private_addresses == Some(true)),
        }
    }

    /// Changes when the image does, unless it is remote: then only its address is known.
    pub fn fingerprint(&self, cell: &str) -> Result<String, String> {
        let bytes = match self.locate(cell)? {
            ImageSource::Object(url) => return Ok(url),
            ImageSource::Web(url) => return Ok(url.into()),
            ImageSource::Inline(bytes) => bytes,
            ImageSource::File(path) => self.read(File::open(path)).map_err(|failure| failure.to_string())?,
        };
        Ok(Key::of(&[&self.within_limit(bytes)?]).to_string())
    }

    pub fn load(&self, cell: &str, call: Call) -> Result<Image, ModelError> {
        let bytes = match self.locate(cell).map_err(ModelError::Refused)? {
            ImageSource::Object(url) => self.read(Ok(open_object(&url).map_err(ModelError::Broken)?))?,
            ImageSource::Web(url) => return self.download(&url, call),
            ImageSource::Inline(bytes) => bytes,
            ImageSource::File(path) => self.read(File::open(path))?,
        };
        self.accept(bytes).map_err(ModelError::Refused)
    }

    pub fn download(&self, url: &Url, call: Call) -> Result<Image, ModelError> {
        self.accept(self.web.get(url, self.max_bytes.saturating_add(1), call)?).map_err(ModelError::Refused)
    }

    /// Holds an image to the limits, without decoding it.
    pub fn accept(&self, bytes: Vec<u8>) -> Result<Image, String> {
        Image::new(self.within_limit(bytes)?, self.max_pixels)
    }

    fn within_limit(&self, bytes: Vec<u8>) -> Result<Vec<u8>, String> {
        let too_large = || format!("the image has more than {} bytes; raise max_image_bytes", self.max_bytes);
        (bytes.len() as u64 <= self.max_bytes).then_some(bytes).ok_or_else(too_large)
    }

    /// Reads one byte past the limit at most, which is enough to refuse the image.
    fn read(&self, source: std::io::Result<impl Read>) -> Result<Vec<u8>, ModelError> {
        let mut bytes = Vec::new();
        let read = source.and_then(|source| source.take(self.max_bytes.saturating_add(1)).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|cause| ModelError::Broken(format!("cannot read the image: {cause}")))
    }

    fn locate(&self, cell: &str) -> Result<ImageSource, String> {
        match cell.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
            Some("data") => {
                let decoded = data_url::DataUrl::process(cell).ok().and_then(|url| url.decode_to_vec().ok());
                Ok(ImageSource::Inline(decoded.ok_or("cannot read the image: its data URL is not valid")?.0))
            }
            Some("http" | "https") => {
                Url::parse(cell).map(ImageSource::Web).map_err(|it| format!("the image's URL is not valid: {it}"))
            }
            Some("s3") => self.object(cell.into()),
            Some(_) if cell.contains("://") => Err("an image must be a path, or an http, https, s3 or data URL".into()),
            // Catalogues that were made on Windows have backslashes.
            _ => self.in_folder(&cell.replace('\\', "/")),
        }
    }

    fn object(&self, url: String) -> Result<ImageSource, String> {
        let allowed = resolve_within(Path::new(&url), &self.allowed).map(|_| ImageSource::Object(url));
        allowed.ok_or_else(|| format!("the object is outside the image folder; {HOW_TO_ALLOW}"))
    }

    fn in_folder(&self, path: &str) -> Result<ImageSource, String> {
        let folder = self.folder.as_ref().ok_or("there is no image folder; serve with --images")?;
        if let Some(url) = folder.to_str().filter(|folder| is_object_url(folder)) {
            return self.object(format!("{}/{}", url.trim_end_matches('/'), path.trim_start_matches("./")));
        }
        let file = resolve_within(&folder.join(path), &self.allowed).filter(|file| file.is_file());
        // One message serves all cases, so that a cell cannot learn what exists elsewhere.
        let missing =
            || format!("the image is missing, or outside the image folder {}; {HOW_TO_ALLOW}", folder.display());
        file.map(ImageSource::File).ok_or_else(missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_must_lie_below_an_allowed_prefix() {
        let spec = toml::from_str("image_folder = 's3://shop/a'\nallow_paths = ['s3://cdn', '/']").unwrap();
        let images = Images::new(&spec);
        assert_eq!(images.fingerprint("b/c.png").unwrap(), "s3://shop/a/b/c.png");
        assert_eq!(images.fingerprint("s3://cdn/c.png").unwrap(), "s3://cdn/c.png");
        for cell in ["../c.png", "s3://shop/ab/c.png", "s3://shop/a/../c.png", "s3://cdn2/c.png"] {
            assert!(images.fingerprint(cell).unwrap_err().contains("outside the image folder"), "{cell}");
        }
    }
}
