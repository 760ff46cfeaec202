//! An `.xlsx` workbook, spelled as CSV so that titles, totals and headers are found as in any other table.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::ops::ControlFlow;
use std::sync::Arc;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::layout::Hints;
use super::packing::{Archive, Bounded};
use super::piped::Piped;
use crate::error::Cause;

/// The strings and styles that all sheets share are held in memory.
const MOST_SHARED_BYTES: u64 = 1 << 30;
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;
/// Rows are padded to the width that the sheet claims, up to this.
const MOST_PADDING: u32 = 256;
/// A header is looked for in this many first rows that are not empty.
const HEADER_ROWS: usize = 20;

type Workbook = Xlsx<BufReader<File>>;
type TakeRow<'a> = &'a mut dyn FnMut(&[String]) -> Result<ControlFlow<()>, Cause>;

pub(super) fn is_workbook(archive: &Archive) -> bool {
    archive.has("xl/workbook.xml")
}

/// The sheet whose header has the most usual names, and any others with the same header.
pub(super) fn as_csv(archive: Archive, hints: &Hints) -> Result<impl Read + Send + use<>, Cause> {
    let is_held = |name: &str| !name.starts_with("xl/worksheets/");
    let file = archive.into_checked(is_held, MOST_SHARED_BYTES)?;
    let packed = file.metadata()?.len();
    let mut workbook = Xlsx::new(BufReader::new(file))?;
    let sheets = chosen_sheets(&mut workbook, hints)?;
    let text = Piped::new(move |out| sheets.iter().try_for_each(|sheet| write_sheet(&mut workbook, sheet, out)));
    // One long string may be in every cell.
    Ok(Bounded::new(text, Arc::new(packed.into())))
}

fn chosen_sheets(workbook: &mut Workbook, hints: &Hints) -> Result<Vec<String>, Cause> {
    let sheets = workbook.sheets_metadata().iter();
    let shown = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let mut found = Vec::new();
    for name in shown.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let mut rows: Vec<Vec<String>> = Vec::new();
        each_row(workbook, &name, &mut |row| {
            let filled: Vec<String> = row.iter().filter(|cell| !cell.is_empty()).cloned().collect();
            rows.extend((!filled.is_empty()).then_some(filled));
            Ok(if rows.len() < HEADER_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        let merit = |row: &Vec<String>| (hints.words_in(row), row.len() > 1);
        if let Some(header) = rows.into_iter().rev().max_by_key(merit) {
            found.push((merit(&header), header, name));
        }
    }
    let best = found.iter().map(|(merit, ..)| *merit).max();
    found.retain(|(merit, ..)| Some(*merit) == best);
    let is_one_table = found.windows(2).all(|pair| pair[0].1 == pair[1].1);
    let names: Vec<String> = found.into_iter().map(|(.., name)| name).collect();
    match is_one_table {
        true => Ok(names),
        false => {
            Err(format!("its sheets {} hold different tables; save the one to read by itself", names.join(", ")).into())
        }
    }
}

fn write_sheet(workbook: &mut Workbook, sheet: &str, out: &mut dyn Write) -> Result<(), Cause> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(out);
    each_row(workbook, sheet, &mut |row| Ok(ControlFlow::Continue(writer.write_record(row)?)))?;
    Ok(writer.flush()?)
}

/// Empty rows are among them, so that an error's line is the sheet's row.
fn each_row(workbook: &mut Workbook, sheet: &str, take: TakeRow) -> Result<(), Cause> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    let width = cells.dimensions().end.1.min(MOST_PADDING) as usize + 1;
    let mut row = vec![String::new(); width];
    let mut at = 0;
    while let Some(cell) = cells.next_cell()? {
        let (cell_row, column) = cell.get_position();
        if cell_row >= MOST_ROWS || column >= MOST_COLUMNS || cell_row < at {
            return Err("a cell lies outside its sheet, or out of order".into());
        }
        let text = spelled(cell.get_value());
        if text.is_empty() {
            continue;
        }
        while at < cell_row {
            if take(&row)?.is_break() {
                return Ok(());
            }
            at += 1;
            row.clear();
            row.resize(if at == cell_row { width } else { 1 }, String::new());
        }
        row.resize(row.len().max(column as usize + 1), String::new());
        row[column as usize] = text;
    }
    take(&row).map(drop)
}

fn spelled(cell: &DataRef) -> String {
    match cell {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        // Such a number has lost its last digits, and is spelled as a spreadsheet would show it.
        DataRef::Float(number) if number.abs() >= 1e15 => format!("{number:.14E}").replace('E', "E+"),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::DateTime(time) if time.is_duration() || !(1.0..3e6).contains(&time.as_f64()) => {
            time.as_f64().to_string()
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}")
                .trim_end_matches(".000")
                .into()
        }
        DataRef::Error(error) => error.to_string(),
    }
}
