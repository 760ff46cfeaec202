//! Objects under an `s3://` URL, through blocking calls.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path as Key;
use object_store::{
    ClientConfigKey, GetOptions, GetRange, GetResult, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
};
use tokio::runtime::Runtime;

use super::object::Object;
use crate::error::{Cause, Context, Result};

const PART_BYTES: u64 = 32 << 20;

pub struct Bucket {
    url: String,
    store: AmazonS3,
    prefix: Key,
    runtime: Arc<Runtime>,
}

impl Bucket {
    /// `None` unless `path` is an `s3://` URL. Keys, region and endpoint come from the usual `AWS_` variables.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let Some(rest) = crate::location::s3_address(path)? else { return Ok(None) };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        #[allow(deprecated, reason = "the other provider adds minutes to every build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
            .iter()
            .find_map(|key| builder.get_config_value(key));
        let store = builder
            .with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")))
            // An object is read as fast as it is parsed, so only a silence counts as a failure.
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "24h")
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::ReadTimeout), "120s")
            .with_retry(RetryConfig {
                max_retries: 4,
                retry_timeout: Duration::from_secs(60),
                ..RetryConfig::default()
            });
        Ok(Some(Self {
            url: format!("s3://{}", rest.trim_end_matches('/')),
            store: store.build().doing("open", path)?,
            prefix: Key::parse(prefix).doing("open", path)?,
            runtime: Arc::new(tokio::runtime::Builder::new_current_thread().enable_all().build().doing("open", path)?),
        }))
    }

    pub fn url_of(&self, name: &str) -> String {
        format!("{}/{name}", self.url).trim_end_matches('/').into()
    }

    fn run<T>(
        &self,
        action: &'static str,
        name: &str,
        work: impl AsyncFnOnce(Key) -> std::result::Result<T, Cause>,
    ) -> Result<T> {
        let key = Key::parse(format!("{}/{name}", self.prefix).trim_matches('/')).doing(action, self.url_of(name))?;
        self.runtime.block_on(work(key)).doing(action, self.url_of(name))
    }

    fn object(&self, meta: ObjectMeta) -> Object {
        let name = meta.location.as_ref()[self.prefix.as_ref().len()..].trim_start_matches('/').into();
        Object { name, bytes: meta.size, modified: meta.last_modified.timestamp_millis() }
    }

    /// Every object below `folder`.
    pub fn contents(&self, folder: &str) -> Result<Vec<Object>> {
        self.run("list", folder, async |key| {
            Ok(self.store.list(Some(&key)).map_ok(|meta| self.object(meta)).try_collect().await?)
        })
    }

    pub fn itself_or_contents(&self) -> Result<Vec<Object>> {
        match self.run("read", "", async |key| Ok(self.store.head(&key).await?)) {
            Ok(meta) if meta.size > 0 && !self.prefix.as_ref().is_empty() => Ok(vec![self.object(meta)]),
            _ => self.contents(""),
        }
    }

    pub fn folders(&self) -> Result<Vec<String>> {
        let listed = self.run("list", "", async |key| Ok(self.store.list_with_delimiter(Some(&key)).await?))?;
        Ok(listed.common_prefixes.iter().filter_map(Key::filename).map(String::from).collect())
    }

    /// `None` if there is no such object.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.run("read", name, async |key| match self.store.get(&key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?.bytes().await?.into())),
        })
    }

    pub fn open(&self, name: &str) -> Result<impl Read + Send + use<>> {
        let reply = self.run("read", name, async |key| Ok(self.store.get(&key).await?))?;
        Ok(Download {
            store: self.store.clone(),
            runtime: self.runtime.clone(),
            object: reply.meta.clone(),
            pieces: pieces(reply),
            current: Cursor::default(),
            received: 0,
        })
    }

    pub fn write(&self, name: &str, contents: Vec<u8>) -> Result<()> {
        self.run("write", name, async |key| Ok(self.store.put(&key, contents.into()).await.map(drop)?))
    }

    pub fn upload(&self, name: &str, path: &Path) -> Result<()> {
        let file = File::open(path).doing("read", path)?;
        let next_part = || {
            let mut part = Vec::new();
            (&file).take(PART_BYTES).read_to_end(&mut part).map(|_| part)
        };
        let mut part = next_part().doing("read", path)?;
        if (part.len() as u64) < PART_BYTES {
            return self.write(name, part);
        }
        self.run("write", name, async |key| {
            let mut upload = self.store.put_multipart(&key).await?;
            while !part.is_empty() {
                upload.put_part(part.into()).await?;
                part = next_part()?;
            }
            Ok(upload.complete().await.map(drop)?)
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.run("remove", name, async |key| Ok(self.store.delete(&key).await?))
    }
}

type Pieces = BoxStream<'static, object_store::Result<Vec<u8>>>;

fn pieces(reply: GetResult) -> Pieces {
    reply.into_stream().map_ok(Vec::from).boxed()
}

/// Resumes for as long as it gets further. object_store alone gives up a minute after a request began.
struct Download {
    store: AmazonS3,
    runtime: Arc<Runtime>,
    object: ObjectMeta,
    pieces: Pieces,
    current: Cursor<Vec<u8>>,
    received: u64,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 && self.received < self.object.size {
            let mut piece = self.runtime.block_on(self.pieces.next());
            if matches!(piece, Some(Err(_))) && self.object.e_tag.is_some() {
                let range = Some(GetRange::Offset(self.received));
                let options = GetOptions { range, if_match: self.object.e_tag.clone(), ..GetOptions::default() };
                self.pieces = pieces(self.runtime.block_on(self.store.get_opts(&self.object.location, options))?);
                piece = self.runtime.block_on(self.pieces.next());
            }
            self.current = Cursor::new(piece.ok_or(std::io::ErrorKind::UnexpectedEof)??);
            self.received += self.current.get_ref().len() as u64;
        }
        self.current.read(buffer)
    }
}
