//! Finds and reads the image that a cell names, within the limits of its column.

mod image;
mod web;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reqwest::Url;

pub(crate) use self::image::{Image, extension};
use crate::cache::Key;
use crate::control::Call;
use crate::error::Failure;
use crate::spec::Spec;
use web::Web;

pub(crate) const MAX_BYTES: u64 = 20 << 20;
pub(crate) const MAX_PIXELS: u64 = 50_000_000;
const HOW_TO_ALLOW: &str = "see image_folder and allow_paths, or for serve --images and --allow-path";

/// Opens an `s3://` URL.
pub type ObjectReader = Arc<dyn Fn(&str) -> Result<Box<dyn Read + Send>, String> + Send + Sync>;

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

enum Place<'a> {
    Inline(&'a str),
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
    objects: Option<ObjectReader>,
    web: Web,
}

impl Images {
    pub fn new(spec: &Spec, objects: Option<ObjectReader>) -> Self {
        Self {
            folder: spec.image_folder.clone(),
            allowed: spec.image_folder.iter().cloned().chain(spec.allow_paths.iter().map(PathBuf::from)).collect(),
            max_bytes: spec.max_image_bytes.unwrap_or(MAX_BYTES),
            max_pixels: spec.max_image_pixels.unwrap_or(MAX_PIXELS),
            objects,
            web: Web::new(spec.allow_private_addresses == Some(true)),
        }
    }

    /// Changes when the image does, unless it is remote: then only its address is known.
    pub fn fingerprint(&self, cell: &str) -> Result<String, String> {
        Ok(match self.locate(cell)? {
            Place::Object(url) => url,
            Place::Web(url) => url.into(),
            place => Key::of(&[&self.read(&place).map_err(|failure| failure.to_string())?]).to_string(),
        })
    }

    pub fn load(&self, cell: &str, call: Call) -> Result<Image, Failure> {
        match self.locate(cell).map_err(Failure::Refused)? {
            Place::Web(url) => self.download(&url, call),
            place => self.accept(self.read(&place)?).map_err(Failure::Refused),
        }
    }

    pub fn download(&self, url: &Url, call: Call) -> Result<Image, Failure> {
        self.accept(self.web.get(url, self.max_bytes.saturating_add(1), call)?).map_err(Failure::Refused)
    }

    /// Holds an image to the limits, without decoding it.
    pub fn accept(&self, bytes: Vec<u8>) -> Result<Image, String> {
        if bytes.len() as u64 > self.max_bytes {
            return Err(self.too_large());
        }
        Image::new(bytes, self.max_pixels)
    }

    fn too_large(&self) -> String {
        format!("the image has more than {} bytes; raise max_image_bytes", self.max_bytes)
    }

    fn locate<'a>(&self, cell: &'a str) -> Result<Place<'a>, String> {
        match cell.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
            Some("data") => Ok(Place::Inline(cell)),
            Some("http" | "https") => {
                Url::parse(cell).map(Place::Web).map_err(|it| format!("the image's URL is not valid: {it}"))
            }
            Some("s3") => self.object(cell.into()),
            Some(_) if cell.contains("://") => Err("an image must be a path, or an http, https, s3 or data URL".into()),
            _ => {
                let folder = self.folder.as_ref().ok_or("there is no image folder; serve with --images")?;
                // Catalogues that were made on Windows.
                let path = cell.replace('\\', "/");
                match folder.to_str().filter(|folder| is_object_url(folder)) {
                    Some(url) => {
                        self.object(format!("{}/{}", url.trim_end_matches('/'), path.trim_start_matches("./")))
                    }
                    None => self.file(&folder.join(path)),
                }
            }
        }
    }

    fn object(&self, url: String) -> Result<Place<'static>, String> {
        match resolve_within(Path::new(&url), &self.allowed) {
            Some(_) => Ok(Place::Object(url)),
            None => Err(format!("the object is outside the image folder; {HOW_TO_ALLOW}")),
        }
    }

    /// One message serves all cases, so a cell cannot learn what exists elsewhere.
    fn file(&self, path: &Path) -> Result<Place<'static>, String> {
        resolve_within(path, &self.allowed).filter(|file| file.is_file()).map(Place::File).ok_or_else(|| {
            let folder = self.folder.as_deref().unwrap_or(path).display();
            format!("the image is missing, or outside the image folder {folder}; {HOW_TO_ALLOW}")
        })
    }

    fn read(&self, place: &Place) -> Result<Vec<u8>, Failure> {
        let broken = |cause: std::io::Error| Failure::Broken(format!("cannot read the image: {cause}"));
        let refused = |cause: &str| Failure::Refused(format!("cannot read the image: {cause}"));
        let source: Box<dyn Read> = match (place, &self.objects) {
            (Place::Inline(url), _) => {
                let decoded = data_url::DataUrl::process(url).ok().and_then(|url| url.decode_to_vec().ok());
                return decoded.map(|(bytes, _)| bytes).ok_or_else(|| refused("its data URL is not valid"));
            }
            (Place::File(path), _) => Box::new(std::fs::File::open(path).map_err(broken)?),
            (Place::Object(url), Some(open)) => open(url).map_err(Failure::Broken)?,
            _ => return Err(refused("S3 is not set up")),
        };
        let mut bytes = Vec::new();
        source.take(self.max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(broken)?;
        if bytes.len() as u64 > self.max_bytes { Err(Failure::Refused(self.too_large())) } else { Ok(bytes) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_must_lie_below_an_allowed_prefix() {
        let images = Images::new(
            &toml::from_str("image_folder = 's3://shop/a'\nallow_paths = ['s3://cdn', '/']").unwrap(),
            None,
        );
        assert_eq!(images.fingerprint("b/c.png").unwrap(), "s3://shop/a/b/c.png");
        assert_eq!(images.fingerprint("s3://cdn/c.png").unwrap(), "s3://cdn/c.png");
        for cell in ["../c.png", "s3://shop/ab/c.png", "s3://shop/a/../c.png", "s3://cdn2/c.png"] {
            assert!(images.fingerprint(cell).unwrap_err().contains("outside the image folder"), "{cell}");
        }
    }
}
