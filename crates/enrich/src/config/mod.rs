//! A list of columns, checked and with its defaults filled in before any work.

mod checks;
pub(crate) mod defaults;

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::Error;
use crate::images::is_object_url;
use crate::input::InputFormat;
use crate::spec::{ColumnKind, Provider, Spec};
pub(crate) use checks::{endpoint_url, is_variable_name};

pub struct ColumnList {
    pub(crate) columns: Vec<Spec>,
    pub(crate) output_folder: PathBuf,
    fields: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    #[serde(alias = "columns")]
    column: Vec<Spec>,
}

impl ColumnList {
    /// Relative paths in the file start from its own folder.
    pub fn read(path: &Path, image_folder: &Path, output_folder: &Path) -> Result<Self, Error> {
        let error = |problem: &dyn ToString| Error::Config { path: path.into(), problem: problem.to_string() };
        let text = std::fs::read_to_string(path).map_err(|cause| error(&cause))?;
        // The parser's own report quotes the line, which might hold a key that was put there by mistake.
        let file: ConfigFile = toml::from_str(&text).map_err(|cause| {
            let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start)];
            error(&format!("line {}: {}", before.split(|&byte| byte == b'\n').count(), cause.message()))
        })?;
        if file.column.is_empty() {
            return Err(error(&"there is no [[column]]"));
        }
        Self::new(file.column, path.parent().unwrap_or(path), image_folder, output_folder)
    }

    /// Relative paths start from `base`. `image_folder` serves the columns that name none.
    pub fn new(mut columns: Vec<Spec>, base: &Path, image_folder: &Path, output_folder: &Path) -> Result<Self, Error> {
        let output_folder = absolute(Path::new(""), output_folder);
        let mut fields = Vec::new();
        for at in 0..columns.len() {
            let (earlier, [spec, later @ ..]) = columns.split_at_mut(at) else { break };
            let is_generated =
                earlier.iter().any(|it| it.kind() == ColumnKind::Picture && Some(&it.name) == spec.image.as_ref());
            let image_folder = if is_generated { &output_folder } else { image_folder };
            resolve_paths(spec, base, image_folder, &output_folder);
            prepare(spec)?;
            let is_taken = |name: &&String| earlier.iter().any(|it| it.outputs().contains(name));
            if let Some(name) = spec.outputs().iter().find(is_taken) {
                return Err(spec.error(format!("an earlier column is also called {name}")));
            }
            for field in InputFormat::new(spec)?.fields() {
                match earlier.iter().find(|it| it.outputs().contains(&field)) {
                    Some(source) if source.kind() == ColumnKind::Embedding => {
                        return Err(spec.error(format!("{field} is an embedding, which cannot be an input")));
                    }
                    None if later.iter().any(|it| it.outputs().contains(&field)) => {
                        return Err(spec.error(format!("it uses {field}, so it must come after that column")));
                    }
                    None if !fields.contains(&field) => fields.push(field),
                    _ => {}
                }
            }
        }
        Ok(Self { columns, output_folder, fields })
    }

    /// The columns of the table that are read.
    pub fn fields(&self) -> &[String] {
        &self.fields
    }

    /// The columns that are added.
    pub fn outputs(&self) -> Vec<String> {
        self.columns.iter().flat_map(Spec::outputs).collect()
    }
}

/// Checks a column by itself, and fills in its defaults.
pub(crate) fn prepare(spec: &mut Spec) -> Result<(), Error> {
    checks::check(spec).map_err(|problem| spec.error(problem))?;
    defaults::fill(spec).map_err(|problem| spec.error(problem))
}

fn absolute(base: &Path, path: &Path) -> PathBuf {
    if is_object_url(&path.to_string_lossy()) {
        return path.into();
    }
    let path = Path::new(".").join(base).join(path);
    path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path)
}

fn resolve_paths(spec: &mut Spec, base: &Path, image_folder: &Path, output_folder: &Path) {
    let resolved = |path: &String| absolute(base, Path::new(path)).to_string_lossy().into_owned();
    spec.allow_paths = spec.allow_paths.iter().map(resolved).collect();
    let is_path = |model: &&String| model.starts_with('.') || base.join(model).exists();
    if let Some(model) = spec.model.as_ref().filter(|_| spec.provider == Provider::Local).filter(is_path) {
        spec.model = Some(resolved(model));
    }
    if spec.image.is_some() {
        let given = spec.image_folder.as_ref().map(|folder| absolute(base, folder));
        spec.image_folder = Some(given.unwrap_or_else(|| absolute(Path::new(""), image_folder)));
    }
    if spec.kind() == ColumnKind::Picture {
        let given = spec.folder.as_ref().map(|folder| absolute(base, folder));
        spec.folder = Some(given.unwrap_or_else(|| output_folder.join(&spec.name)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<ColumnList, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        ColumnList::read(file.path(), Path::new("."), Path::new("."))
    }

    const FACTS: &str =
        "[[column]]\nname='facts'\nprovider='openai'\nmodel='m'\nprompt='{title}'\nfields.colour='text'\n";
    const VECTOR: &str = "[[column]]\nname='vector'\ntext=['colour', 'body']\n";

    #[test]
    fn earlier_columns_are_not_asked_of_the_table() {
        let config = read(&format!("\u{feff}{FACTS}{VECTOR}").replace('\n', "\r\n")).unwrap();
        assert_eq!(config.fields(), ["title", "body"]);
        assert_eq!(config.outputs(), ["colour", "vector"]);
    }

    #[test]
    fn mistakes_are_named_and_keys_are_never_repeated() {
        for (text, expected) in [
            (format!("{VECTOR}{FACTS}"), "must come after"),
            (format!("{FACTS}{FACTS}"), "also called colour"),
            (format!("{VECTOR}[[column]]\nname='b'\ntext='vector'"), "is an embedding"),
            (format!("{FACTS}api_key='sk-secret'"), "line 7: unknown field `api_key`"),
            (format!("{FACTS}api_key_env='sk-secret'"), "name of a variable"),
            (format!("{FACTS}endpoint='https://me:sk-secret@example.com/v1'"), "api_key_env"),
            (format!("{FACTS}endpoint='https://example.com/v1?key=sk-secret'"), "api_key_env"),
            (format!("{FACTS}endpoint='https://example.com/v1#sk-secret'"), "api_key_env"),
            (format!("{FACTS}concurrency=0"), "concurrency"),
            (format!("{FACTS}timeout_seconds=nan"), "timeout_seconds"),
            (format!("{VECTOR}temperature=1"), "temperature does not apply"),
            (format!("{VECTOR}endpoint='http://example.com'"), "set provider"),
            (FACTS.replace("'text'", "'colour'"), "list of the allowed values"),
            (FACTS.replace("{title}", "title"), "names no field"),
        ] {
            let message = read(&text).err().unwrap().to_string();
            assert!(message.contains(expected) && !message.contains("sk-secret"), "{message}");
        }
    }
}
