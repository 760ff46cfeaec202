//! `alsike enrich`: a table in, and the same table out with columns from models.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use alsike_enrich::{ColumnList, Enriched, FieldTexts, Run, RunOptions, Spec, Summary, Usage};
use alsike_store::lists::Format;
use alsike_tables::rows::{ColumnRecord, FrameTexts, RowWriter, SpooledTable, record_beside, usual_failed_path};
use alsike_tables::table::{Encoding, TextOptions};
use anyhow::{Context, Result, bail};

use crate::progress::Meter;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("columns").required(true).multiple(true))]
pub struct Args {
    /// CSV, JSON, Parquet or .xlsx: a file, a folder, either on S3, or - for standard input
    table: PathBuf,
    /// The encoding of the table, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// A TOML list of the columns to add
    #[arg(long, value_name = "FILE", group = "columns", conflicts_with_all = ["embed_text", "embed_image", "model"])]
    config: Option<PathBuf>,
    /// Add a column called embedding, made of these fields' text by a local model
    #[arg(long, value_name = "FIELD", num_args = 1.., value_delimiter = ',', group = "columns")]
    embed_text: Vec<String>,
    /// The same for the image that a field names; with --embed-text, for both together
    #[arg(long, value_name = "FIELD", group = "columns", requires = "model")]
    embed_image: Option<String>,
    /// The local ONNX model: a Hugging Face name or a folder [default: all-MiniLM-L6-v2]
    #[arg(long, value_name = "NAME|DIR")]
    model: Option<String>,
    /// Where images may be read from, unless a column says otherwise [default: the table's folder]
    #[arg(long, value_name = "DIR")]
    image_folder: Option<PathBuf>,
    /// A .parquet, .csv or .jsonl file
    #[arg(long, value_name = "FILE", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Where the rows that failed go, with the reasons [default: OUT.failed.jsonl]
    #[arg(long, value_name = "FILE")]
    failed: Option<PathBuf>,
    /// Estimate tokens and cost, and call no model
    #[arg(long)]
    dry_run: bool,
    /// Take only the first rows
    #[arg(long, value_name = "ROWS")]
    limit: Option<NonZeroUsize>,
    /// Stop before this run can cost more, by the prices in the config
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    max_cost: Option<f64>,
    /// Be one of N processes: divide every rate limit and --max-cost by N
    #[arg(long, value_name = "N", default_value = "1")]
    share: NonZeroUsize,
    /// Where answers are kept between runs [default: ~/.cache/alsike/answers]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The table is one part of a larger one, so every row of it may fail
    #[arg(long, hide = true)]
    part: bool,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|amount| (0.0..f64::INFINITY).contains(amount)).ok_or("expected a number, such as 2.50")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// With links followed, also where the file does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(Path::new(".").join(folder_of(path)).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

impl Args {
    fn columns(&self) -> Result<ColumnList> {
        let beside_table = if self.table.is_dir() { &self.table } else { folder_of(&self.table) };
        let image_folder = self.image_folder.as_deref().unwrap_or(beside_table);
        let output_folder = self.out.as_deref().map_or(Path::new(""), folder_of);
        if let Some(path) = &self.config {
            return Ok(ColumnList::read(path, image_folder, output_folder)?);
        }
        let spec = Spec::embedding(self.embed_text.clone(), self.embed_image.clone(), self.model.clone());
        Ok(ColumnList::new(vec![spec], Path::new(""), image_folder, output_folder)?)
    }

    /// The output and the file of failed rows.
    fn outputs(&self) -> Result<Option<(&Path, PathBuf)>> {
        let Some(out) = self.out.as_deref().filter(|_| !self.dry_run) else { return Ok(None) };
        let failed = self.failed.clone().unwrap_or_else(|| usual_failed_path(out));
        for path in [out, &failed] {
            Format::of(path)?;
            if path.starts_with("s3://") {
                bail!("{} is on S3; write to a local file, and upload that", path.display());
            }
        }
        let record = record_beside(out);
        if [out, &record].iter().any(|path| resolved(path) == resolved(&failed)) {
            bail!("--out and --failed name the same file");
        }
        let table = if self.table == Path::new("-") { Path::new("/dev/stdin") } else { &self.table };
        let inputs = [table.into(), record_beside(table)].into_iter().chain(self.config.clone());
        for input in inputs.filter_map(|path| path.canonicalize().ok()) {
            let replaces = |path: &&Path| path.canonicalize().is_ok_and(|path| path.starts_with(&input));
            if let Some(path) = [out, &failed, &record].into_iter().find(replaces) {
                bail!("{} is being read; write to another file", path.display());
            }
        }
        Ok(Some((out, failed)))
    }

    fn checked_columns(&self) -> Result<ColumnList> {
        for path in [&self.config, &self.cache, &self.image_folder].into_iter().flatten() {
            alsike_tables::location::check_local(path)?;
        }
        self.columns()
    }

    /// `names` are those of the table's own columns.
    fn start<'a>(&self, config: &ColumnList, mut names: impl Iterator<Item = &'a str>) -> Result<Arc<Run>> {
        if let Some(name) = names.find(|name| config.outputs().iter().any(|added| added == name)) {
            bail!("{} already has a column {name}; give the new one another name in a --config", self.table.display());
        }
        let options = RunOptions {
            cache: self.cache.clone().unwrap_or_else(alsike_enrich::usual_cache),
            max_cost: self.max_cost,
            share: self.share.get(),
        };
        Ok(Arc::new(Run::new(config, options)?))
    }

    fn fill(
        &self,
        run: &Arc<Run>,
        (texts, rows): (impl Iterator<Item = FieldTexts> + Send, usize),
        watcher: &impl Watcher,
        take: impl FnMut(Enriched) -> Result<()>,
    ) -> Result<()> {
        let filled = watcher.watch(run, rows as u64 * run.steps_a_row(), |progress| run.fill(texts, progress, take));
        watcher.say(&report(&run.summaries(), "answered"));
        filled?;
        if !self.part {
            run.check_some_row_worked()?;
        }
        Ok(())
    }

    /// A dry run writes nothing, and gives its estimate.
    pub fn write_file(&self, watcher: &impl Watcher) -> Result<Option<String>> {
        let config = self.checked_columns()?;
        let outputs = self.outputs()?;
        let text = TextOptions { encoding: self.encoding, row_per: None };
        let mut rows = SpooledTable::read(&self.table, config.fields(), self.limit.map(usize::from), text)?;
        let run = self.start(&config, rows.names())?;
        let texts = rows.texts()?;
        let count = rows.count;
        let Some((out, failed)) = outputs else {
            return Ok(Some(report(&run.estimate(texts)?, "to send, by estimate")));
        };

        run.check_keys()?;
        let mut writer = RowWriter::create(rows, &run.empty(), out, &failed)?;
        self.fill(&run, (texts, count), watcher, |Enriched { columns, failures }| {
            let failures = failures.iter().map(|it| (it.row, it.column.as_str(), it.reason.as_str()));
            Ok(writer.write(&columns, failures)?)
        })?;
        writer.finish(run.record()).context("the answers are cached, but the output is not written")?;
        watcher.say(&format!("Wrote {count} rows to {}\n", out.display()));
        if run.summaries().iter().any(|summary| summary.failed > 0) {
            watcher.say(&format!("warning: some rows failed, and have null; {} lists them\n", failed.display()));
        }
        Ok(None)
    }

    /// For a table that is a frame: the added columns in at least one block, and the record of how they were made.
    pub fn fill_in_memory(&self, watcher: &impl Watcher) -> Result<(Vec<Enriched>, ColumnRecord)> {
        let config = self.checked_columns()?;
        let texts = FrameTexts::read(&self.table, config.fields(), self.limit.map(usize::from))?;
        let run = self.start(&config, texts.names.iter().map(String::as_str))?;
        run.check_keys()?;
        let mut blocks = vec![Enriched { columns: run.empty(), failures: Vec::new() }];
        self.fill(&run, (texts.blocks.into_iter(), texts.count), watcher, |block| {
            blocks.push(block);
            Ok(())
        })?;
        Ok((blocks, run.record()))
    }
}

/// Whoever waits for a run.
pub trait Watcher {
    fn say(&self, lines: &str);

    /// Does `work`, which counts up to `steps`.
    fn watch<T>(&self, run: &Arc<Run>, steps: u64, work: impl FnOnce(&AtomicU64) -> T) -> T;
}

struct Terminal;

impl Watcher for Terminal {
    fn say(&self, lines: &str) {
        eprint!("{lines}");
    }

    fn watch<T>(&self, _: &Arc<Run>, steps: u64, work: impl FnOnce(&AtomicU64) -> T) -> T {
        Meter::follow("Enriching", Some(steps), |progress| work(progress))
    }
}

pub fn run(args: Args) -> Result<()> {
    args.write_file(&Terminal)?.map_or(Ok(()), super::print)
}

fn report(summaries: &[Summary], tense: &str) -> String {
    let mut text = String::new();
    for Summary { column, filled, answered, blank, failed, cut, usage, cost, first_failure } in summaries {
        text += &format!("{column}: {filled} rows with a value, {blank} blank, {failed} failed, {cut} cut to length\n");
        text += &format!("  {answered} new inputs {tense}");
        if *usage != Usage::default() {
            let Usage { input_tokens, output_tokens, images } = usage;
            let cost = cost.map_or("unknown without prices".into(), |cost| format!("{cost:.4}"));
            text +=
                &format!(": {input_tokens} input tokens, {output_tokens} output tokens, {images} images; cost {cost}");
        }
        text.push('\n');
        text.extend(first_failure.iter().map(|reason| format!("  first failure: {reason}\n")));
    }
    if let Some(total) = summaries.iter().map(|it| it.cost).sum::<Option<f64>>().filter(|_| summaries.len() > 1) {
        text += &format!("total cost {total:.4}\n");
    }
    text
}
