//! Takes off gzip, Zstandard and zip, within a limit on how far they may swell.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use zip::ZipArchive;

use super::blocks::Stream;
use super::piped::Piped;
use super::sources::{Counted, is_data_path};
use crate::error::Cause;

/// Real logs swell about tenfold, and the most regular a hundredfold.
const MOST_SWELLING: u64 = 500;
/// Up to this size, any swelling is harmless.
const HARMLESS_BYTES: u64 = 128 << 20;
const TOO_SWOLLEN: &str = "it unpacks to over 500 times its size; if that is as it should be, unpack it first";

pub(super) fn check_swelling(packed: u64, unpacked: u64) -> std::io::Result<()> {
    match unpacked > HARMLESS_BYTES && unpacked / MOST_SWELLING > packed {
        true => Err(std::io::Error::other(TOO_SWOLLEN)),
        false => Ok(()),
    }
}

/// A stream that is unpacked from as many bytes as `packed` has counted.
pub(super) struct Bounded<R> {
    inner: R,
    packed: Arc<AtomicU64>,
    unpacked: u64,
}

impl<R> Bounded<R> {
    pub fn new(inner: R, packed: Arc<AtomicU64>) -> Self {
        Self { inner, packed, unpacked: 0 }
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.unpacked += read as u64;
        check_swelling(self.packed.load(Ordering::Relaxed), self.unpacked).map(|()| read)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Zstandard,
}

impl Compression {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // pzstd starts with a frame that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstandard),
            _ => None,
        }
    }

    pub fn decode(self, stream: Stream) -> std::io::Result<impl Read + Send> {
        let count = Arc::<AtomicU64>::default();
        let packed = Counted::new(stream, &count);
        let decoder: Box<dyn Read + Send> = match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstandard => Box::new(zstd::Decoder::new(packed)?),
        };
        Ok(Bounded::new(decoder, count))
    }
}

pub(super) struct Archive {
    zip: ZipArchive<File>,
    pub names: Vec<String>,
}

impl Archive {
    pub fn open(file: File) -> Result<Self, Cause> {
        let packed = file.metadata()?.len();
        let mut zip = ZipArchive::new(file)?;
        let mut names = Vec::new();
        let mut unpacked = 0u64;
        for at in 0..zip.len() {
            let member = zip.by_index_raw(at)?;
            unpacked = unpacked.saturating_add(member.size());
            names.push(member.name()?.into_owned());
        }
        check_swelling(packed, unpacked)?;
        Ok(Self { zip, names })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|member| member == name)
    }

    /// The members that would be read of a folder.
    pub fn data_members(&self) -> Vec<usize> {
        let is_data = |name: &str| !name.ends_with('/') && is_data_path(Path::new(name));
        (0..self.names.len()).filter(|&at| is_data(&self.names[at])).collect()
    }

    pub fn member(mut self, at: usize) -> Piped {
        Piped::new(move |out| copy_member(&mut self.zip, at, out))
    }

    /// Hands back the file, once no member is longer than it says, and none that is `held` in memory over `most_bytes`.
    pub fn into_checked(mut self, held: impl Fn(&str) -> bool, most_bytes: u64) -> Result<File, Cause> {
        for (at, name) in self.names.iter().enumerate() {
            if held(name) && self.zip.by_index_raw(at)?.size() > most_bytes {
                return Err(format!("its part {name} has over {} MiB; save it as CSV", most_bytes >> 20).into());
            }
            copy_member(&mut self.zip, at, &mut std::io::sink())?;
        }
        let mut file = self.zip.into_inner();
        file.rewind()?;
        Ok(file)
    }
}

/// The limits hold for the sizes that the archive states, so a member must not outgrow its own.
fn copy_member(zip: &mut ZipArchive<File>, at: usize, out: &mut dyn std::io::Write) -> Result<(), Cause> {
    let member = zip.by_index(at)?;
    let size = member.size();
    match std::io::copy(&mut member.take(size.saturating_add(1)), out)? > size {
        true => Err("a member is longer than the archive says".into()),
        false => Ok(()),
    }
}
