//! `manifest.json`: what a version is, and how to tell that its files are whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alsike_engine::catalog::FieldType;
use alsike_engine::content::{ContentScale, Space};
use alsike_engine::ids::IdType;
use alsike_engine::model::Model;
use alsike_engine::quality::Quality;
use alsike_engine::settings::Settings;
use alsike_engine::time::Millis;
use alsike_engine::weighting::Calibration;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use crate::events::Reading;
use alsike_state::Position;
use alsike_tables::error::Context;

pub const FORMAT_VERSION: u32 = 2;
pub(super) const FILE: &str = "manifest.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub version: String,
    pub created: String,
    pub settings: Settings,
    pub calibration: Calibration,
    pub users: usize,
    pub items: usize,
    /// Distinct pairs of a user and an item.
    pub pairs: usize,
    /// The catalogue's fields.
    pub fields: Vec<FieldSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<ContentSummary>,
    #[serde(flatten)]
    pub record: Provenance,
    pub files: BTreeMap<String, Checksum>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldSummary {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: FieldType,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ContentSummary {
    /// The catalogue's embedding columns.
    pub spaces: Vec<Space>,
    pub scale: ContentScale,
}

/// What is known of a version besides its model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub item_id_type: IdType,
    pub data: Reading,
    /// Where the catalogue was, and so where the pictures that it names are.
    pub catalog_folder: Option<PathBuf>,
    /// How `enrich` made each embedding column, if it did.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub encoders: BTreeMap<String, serde_json::Value>,
    /// Absent when nothing was held out.
    pub quality: Option<Quality>,
    pub timings: Timings,
    pub absorbed: Absorbed,
    /// The version that was in service when this one was trained.
    pub replaces: Option<String>,
    /// Why the gate kept this version out of service, if it did.
    pub refused: Option<String>,
}

impl Provenance {
    /// Of a version that replaces none, has absorbed nothing and was not measured.
    pub fn new(item_id_type: IdType, data: Reading) -> Self {
        Self {
            item_id_type,
            data,
            catalog_folder: None,
            encoders: BTreeMap::new(),
            quality: None,
            timings: Timings::default(),
            absorbed: Absorbed::default(),
            replaces: None,
            refused: None,
        }
    }
}

/// What a version has learned from the live state. Serving lays the rest over it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Absorbed {
    /// The last change that training read, if there was a state.
    pub position: Option<Position>,
    /// Live events that were trained on. The others were copies of rows of the files.
    pub events: usize,
    /// When the files had been read. No later event is in them.
    pub files_read: Millis,
}

impl Absorbed {
    /// The number of the last write of the state at `head` that the version has learned from.
    pub fn through(&self, head: &Position) -> i64 {
        self.position.as_ref().filter(|it| it.state_id == head.state_id).map_or(0, |position| position.sequence)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    pub read_seconds: f64,
    pub tune_seconds: f64,
    pub fit_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checksum {
    pub bytes: u64,
    /// As zlib computes it.
    pub crc32: u32,
}

impl Checksum {
    pub(super) fn of(path: &Path) -> std::io::Result<Self> {
        use std::io::BufRead;
        let mut reader = std::io::BufReader::with_capacity(256 << 10, std::fs::File::open(path)?);
        let mut hasher = crc32fast::Hasher::new();
        let mut bytes = 0;
        loop {
            let buffer = reader.fill_buf()?;
            let read = buffer.len();
            if read == 0 {
                return Ok(Self { bytes, crc32: hasher.finalize() });
            }
            hasher.update(buffer);
            reader.consume(read);
            bytes += read as u64;
        }
    }
}

impl Manifest {
    /// With no files yet.
    pub(super) fn new(version: String, created: jiff::Timestamp, model: &Model, record: Provenance) -> Self {
        let fields = model.catalog.iter().flat_map(|catalog| &catalog.fields);
        Self {
            format_version: FORMAT_VERSION,
            version,
            created: created.to_string(),
            settings: model.settings.clone(),
            calibration: model.calibration,
            users: model.users.len(),
            items: model.items.len(),
            pairs: model.histories.len(),
            fields: fields.map(|field| FieldSummary { name: field.name.clone(), kind: field.column.kind() }).collect(),
            content: model
                .content
                .as_ref()
                .map(|it| ContentSummary { spaces: it.embeddings.spaces.clone(), scale: it.scale }),
            record,
            files: BTreeMap::new(),
        }
    }

    /// Of a model that is only in memory.
    pub fn unsaved(model: &Model, record: Provenance) -> Self {
        Self::new("unsaved".into(), jiff::Timestamp::now(), model, record)
    }

    /// The events that the version was trained on.
    pub fn events(&self) -> usize {
        self.record.data.events
    }

    pub fn created_at(&self) -> Millis {
        alsike_tables::time::parse(&self.created).unwrap_or(0)
    }

    pub(super) fn parse(text: &[u8], path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Format {
            format_version: u32,
        }
        let invalid = |error| Error::damaged(path, format!("is not a manifest ({error})"));
        let Format { format_version: found } = serde_json::from_slice(text).map_err(invalid)?;
        if found > FORMAT_VERSION {
            return Err(Error::NewerFormat { path: path.display().to_string(), found });
        }
        let manifest: Self = serde_json::from_slice(text).map_err(invalid)?;
        manifest.settings.check().map_err(|error| Error::damaged(path, format!("has a bad setting ({error})")))?;
        Ok(manifest)
    }
}

/// The settings in a manifest, or in a file of settings alone.
pub fn read_settings(path: &Path) -> Result<Settings> {
    let path = if path.is_dir() { &path.join(FILE) } else { path };
    let document: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).doing("read", path)?).doing("read", path)?;
    Ok(Settings::deserialize(document.get("settings").unwrap_or(&document)).doing("read settings from", path)?)
}
