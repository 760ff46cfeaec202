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

const MAX_BYTES: u64 = 20 << 20;
const MAX_PIXELS: u64 = 50_000_000;

/// Opens an `s3://` URL.
pub type ObjectReader = Arc<dyn Fn(&str) -> Result<Box<dyn Read + Send>, String> + Send + Sync>;

pub(crate) fn is_object_url(text: &str) -> bool {
    text.starts_with("s3://")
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
            place => Key::of(&[&self.read(&place)?]).to_string(),
        })
    }

    pub fn load(&self, cell: &str, call: Call) -> Result<Image, String> {
        match self.locate(cell)? {
            Place::Web(url) => self.download(&url, call).map_err(|failure| failure.to_string()),
            place => self.accept(self.read(&place)?),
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
                let folder = self.folder.as_ref().ok_or("there is no image folder to look for files in")?;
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
        let is_below =
            |prefix: &PathBuf| is_object_url(&prefix.to_string_lossy()) && Path::new(&url).starts_with(prefix);
        if url.split('/').any(|part| part == "..") || !self.allowed.iter().any(is_below) {
            return Err("the object is outside the image folder; add its bucket or prefix to allow_paths".into());
        }
        Ok(Place::Object(url))
    }

    /// Links are followed before the check. One message serves all cases, so a cell cannot learn what exists elsewhere.
    fn file(&self, path: &Path) -> Result<Place<'static>, String> {
        let is_allowed =
            |file: &PathBuf| self.allowed.iter().flat_map(|it| it.canonicalize()).any(|it| file.starts_with(it));
        let file = path.canonicalize().ok().filter(is_allowed).filter(|file| file.is_file());
        file.map(Place::File).ok_or_else(|| {
            let folder = self.folder.as_deref().unwrap_or(path).display();
            format!("the image is missing, or outside the image folder {folder}; see image_folder and allow_paths")
        })
    }

    fn read(&self, place: &Place) -> Result<Vec<u8>, String> {
        let unreadable = |cause: &dyn std::fmt::Display| format!("cannot read the image: {cause}");
        let source: Box<dyn Read> = match (place, &self.objects) {
            (Place::Inline(url), _) => {
                let decoded = data_url::DataUrl::process(url).ok().and_then(|url| url.decode_to_vec().ok());
                return decoded.map(|(bytes, _)| bytes).ok_or_else(|| unreadable(&"its data URL is not valid"));
            }
            (Place::File(path), _) => Box::new(std::fs::File::open(path).map_err(|cause| unreadable(&cause))?),
            (Place::Object(url), Some(open)) => open(url)?,
            _ => return Err(unreadable(&"S3 is not set up")),
        };
        let mut bytes = Vec::new();
        source.take(self.max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(|cause| unreadable(&cause))?;
        if bytes.len() as u64 > self.max_bytes { Err(self.too_large()) } else { Ok(bytes) }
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
