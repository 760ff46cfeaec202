//! What a build without the feature `s3` has: a bucket that cannot be opened.

use std::path::Path;

use super::object::Object;
use crate::error::{Error, Result};

pub enum Bucket {}

impl Bucket {
    pub fn at(path: &Path) -> Result<Option<Self>> {
        match crate::location::s3_address(path)? {
            Some(_) => Err(Error::table("an s3:// URL", "needs a build of alsike with the feature `s3`")),
            None => Ok(None),
        }
    }

    pub fn url_of(&self, _name: &str) -> String {
        match *self {}
    }

    pub fn contents(&self, _folder: &str) -> Result<Vec<Object>> {
        match *self {}
    }

    pub fn itself_or_contents(&self) -> Result<Vec<Object>> {
        match *self {}
    }

    pub fn folders(&self) -> Result<Vec<String>> {
        match *self {}
    }

    pub fn read(&self, _name: &str) -> Result<Option<Vec<u8>>> {
        match *self {}
    }

    pub fn open(&self, _name: &str) -> Result<std::io::Empty> {
        match *self {}
    }

    pub fn write(&self, _name: &str, _contents: Vec<u8>) -> Result<()> {
        match *self {}
    }

    pub fn upload(&self, _name: &str, _path: &Path) -> Result<()> {
        match *self {}
    }

    pub fn remove(&self, _name: &str) -> Result<()> {
        match *self {}
    }
}
