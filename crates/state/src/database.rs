//! SQLite and PostgreSQL behind one small interface, so that the state's SQL is written once.

use crate::error::Cause;

pub(crate) type Outcome<T> = Result<T, Cause>;

/// Rows go in by statements of these sizes, so that few statements have to be prepared.
const INSERT_SIZES: [usize; 3] = [100, 10, 1];

#[derive(Clone, Copy)]
pub(crate) enum Parameter<'a> {
    Integer(i64),
    Real(Option<f64>),
    Text(Option<&'a str>),
}

pub(crate) trait Row {
    fn width(&self) -> usize;
    fn integer(&self, column: usize) -> Outcome<i64>;
    fn real(&self, column: usize) -> Outcome<Option<f64>>;
    fn text(&self, column: usize) -> Outcome<Option<&str>>;

    fn required_text(&self, column: usize) -> Outcome<String> {
        Ok(self.text(column)?.ok_or("a stored id is missing")?.into())
    }
}

/// The statements that the two spell differently.
pub(crate) struct Dialect {
    /// Begins a transaction that writes.
    pub begin: &'static str,
    /// Begins a transaction that no other creator of the tables can be in.
    pub begin_creating: &'static str,
    /// Begins a transaction that reads one moment of the database, and holds up no writer.
    pub begin_snapshot: &'static str,
    /// Ends a `SELECT` whose rows other writers must wait for.
    pub for_update: &'static str,
    /// Gives a row if there is a table with the name `$1`.
    pub find_table: &'static str,
    /// A 64-bit key that rows are stored in the order of.
    pub key_type: &'static str,
}

/// Every call ends within a few seconds of its last progress.
pub(crate) trait Database: Send {
    fn dialect(&self) -> &'static Dialect;
    /// Whether someone else has changed, removed or replaced its file, so that it has to be opened again.
    fn is_stale(&self) -> bool {
        false
    }
    /// Whether its file was removed, or another was put in its place.
    fn was_replaced(&self) -> bool {
        false
    }
    /// Leaves no committed or erased row in a log beside the database, if that needs no waiting.
    fn settle(&mut self) {}
    fn commit(&mut self) -> Outcome<()> {
        self.run("COMMIT")
    }
    /// Any number of statements with no parameters.
    fn run(&mut self, sql: &str) -> Outcome<()>;
    /// Parameters are `$1`, `$2` and so on, first used in that order. Gives the number of rows changed.
    fn execute(&mut self, sql: &str, parameters: &[Parameter]) -> Outcome<usize>;
    fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        take: &mut dyn FnMut(&dyn Row) -> Outcome<()>,
    ) -> Outcome<()>;
}

impl dyn Database + '_ {
    pub fn rows<T>(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
        read: impl Fn(&dyn Row) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        let mut all = Vec::new();
        self.query(sql, parameters, &mut |row| read(row).map(|value| all.push(value)))?;
        Ok(all)
    }

    pub fn has_table(&mut self, name: &str) -> Outcome<bool> {
        Ok(!self.rows(self.dialect().find_table, &[Parameter::Text(Some(name))], |_| Ok(()))?.is_empty())
    }

    /// Inserts whole rows of `width` values each, but none whose key is taken. Gives the number inserted.
    pub fn insert(&mut self, table: &str, width: usize, values: &[Parameter]) -> Outcome<usize> {
        self.insert_or("DO NOTHING", table, width, values)
    }

    /// `on_conflict` says what becomes of a row whose key is taken. To update it, `values` may hold that key only once.
    pub fn insert_or(
        &mut self,
        on_conflict: &str,
        table: &str,
        width: usize,
        mut values: &[Parameter],
    ) -> Outcome<usize> {
        let placeholders = |row: usize| {
            let numbers = (1..=width).map(|column| format!("${}", width * row + column));
            format!("({})", Vec::from_iter(numbers).join(","))
        };
        let mut inserted = 0;
        for size in INSERT_SIZES {
            let mut sql = None;
            while let Some(chunk) = values.split_off(..size * width) {
                let sql = sql.get_or_insert_with(|| {
                    let rows = Vec::from_iter((0..size).map(placeholders)).join(",");
                    format!("INSERT INTO {table} VALUES {rows} ON CONFLICT {on_conflict}")
                });
                inserted += self.execute(sql, chunk)?;
            }
        }
        Ok(inserted)
    }
}
