//! The list of rows: what each runtime offers, merged by name, and the filter over it.

use std::fmt;
use std::time::Duration;

use crate::{Result, Sample};

/// The target of a row in which Tendu only has to be level with the others.
pub const LEVEL: f64 = 0.95;

/// An ordinary sample takes a fraction of a second, so after this long it hangs.
const CUT_AFTER: Duration = Duration::from_secs(5);

/// What Tendu's figure must reach. A plain number is a ratio.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// The best other figure divided by Tendu's is at least this.
    Ratio(f64),
    /// Tendu's figure is at most this, whatever the others do.
    AtMost(f64),
    /// The figures are shown, and not judged.
    None,
}

impl From<f64> for Target {
    fn from(ratio: f64) -> Target {
        Target::Ratio(ratio)
    }
}

/// The rows that one runtime offers. Those of one name, here or on other runtimes, are compared.
#[derive(Debug)]
pub struct Rows {
    runtime: &'static str,
    rows: Vec<Row>,
}

/// Adds rows under one heading.
#[derive(Debug)]
pub struct Group<'a> {
    rows: &'a mut Rows,
    name: &'static str,
    by_default: bool,
}

/// The settings of the row just added. Its first contender's settings hold for all of them.
#[derive(Debug)]
pub struct Entry<'a>(&'a mut Row);

#[derive(Debug)]
pub(crate) struct Row {
    pub group: &'static str,
    pub name: String,
    pub by_default: bool,
    /// The label and target of each figure; the first has no label.
    pub targets: Vec<(&'static str, Target)>,
    /// The one contender that the ratios are about, if they are not about the best.
    pub peer: Option<&'static str>,
    pub workers: Option<usize>,
    pub current_thread: bool,
    pub cut_after: Duration,
    pub contenders: Vec<Contender>,
}

pub(crate) struct Contender {
    pub name: &'static str,
    pub body: Box<dyn Fn() -> Sample>,
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Rows {
    /// An empty list for the runtime of that name.
    pub fn new(runtime: &'static str) -> Rows {
        Rows {
            runtime,
            rows: Vec::new(),
        }
    }

    /// The runtime's own rows under another name, without the further contenders. It is for one
    /// source that is built on two runtimes.
    pub fn renamed(mut self, runtime: &'static str) -> Rows {
        self.rows
            .retain(|row| row.contenders[0].name == self.runtime);
        for row in &mut self.rows {
            row.contenders[0].name = runtime;
        }
        Rows { runtime, ..self }
    }

    /// Starts or continues a group.
    pub fn group(&mut self, name: &'static str) -> Group<'_> {
        Group {
            rows: self,
            name,
            by_default: true,
        }
    }
}

impl Group<'_> {
    /// Runs the rows added from here on only when they, or the group, are named in full.
    pub fn on_request(self) -> Self {
        Group {
            by_default: false,
            ..self
        }
    }

    /// Adds a row. `body` is called once, in a process of its own, and panics on a wrong result.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        target: impl Into<Target>,
        body: impl Fn() -> Sample + 'static,
    ) -> Entry<'_> {
        Entry(self.rows.rows.push_mut(Row {
            group: self.name,
            name: name.into(),
            by_default: self.by_default,
            targets: vec![("", target.into())],
            peer: None,
            workers: None,
            current_thread: false,
            cut_after: CUT_AFTER,
            contenders: vec![Contender {
                name: self.rows.runtime,
                body: Box::new(body),
            }],
        }))
    }
}

impl Entry<'_> {
    /// Enters the body under this name instead of the runtime's, as one more contender.
    pub fn contender(self, name: &'static str) -> Self {
        self.0.contenders[0].name = name;
        self
    }

    /// Compares Tendu with this contender, and only shows the others.
    pub fn against(self, name: &'static str) -> Self {
        self.0.peer = Some(name);
        self
    }

    /// Fixes the number of workers, whatever the command line says.
    pub fn workers(self, workers: usize) -> Self {
        self.0.workers = Some(workers);
        self
    }

    /// Runs on a current-thread runtime.
    pub fn current_thread(self) -> Self {
        self.0.current_thread = true;
        self
    }

    /// Gives a long sample more time before it counts as hung.
    pub fn cut_after(self, time: Duration) -> Self {
        self.0.cut_after = time;
        self
    }

    /// Adds a line to the table, for the figure that the body passes to [`Sample::also`].
    pub fn also(self, label: &'static str, target: impl Into<Target>) -> Self {
        self.0.targets.push((label, target.into()));
        self
    }
}

/// Joins rows of one name, and brings each group together.
pub(crate) fn merge(runtimes: impl IntoIterator<Item = Rows>) -> Vec<Row> {
    let mut merged: Vec<Row> = Vec::new();
    for mut row in runtimes.into_iter().flat_map(|runtime| runtime.rows) {
        if let Some(same) = merged.iter_mut().find(|known| known.name == row.name) {
            let contender = row.contenders.remove(0);
            let repeated = same
                .contenders
                .iter()
                .any(|known| known.name == contender.name);
            assert!(
                !repeated,
                "{} has two rows named {}",
                contender.name, row.name
            );
            same.contenders.push(contender);
        } else {
            let last = merged.iter().rposition(|known| known.group == row.group);
            merged.insert(last.map_or(merged.len(), |last| last + 1), row);
        }
    }
    merged
}

/// Keeps the rows that any filter names, and in them the contender `only`.
pub(crate) fn select(rows: Vec<Row>, filters: &[String], only: Option<&str>) -> Result<Vec<Row>> {
    let mut wanted: Vec<_> = rows
        .iter()
        .map(|row| filters.is_empty() && row.by_default)
        .collect();
    for filter in filters {
        let in_full = |row: &Row| row.name == *filter || row.group == filter;
        let in_part = |row: &Row| row.by_default && row.name.contains(filter);
        let matches: &dyn Fn(&Row) -> bool = if rows.iter().any(in_full) {
            &in_full
        } else {
            &in_part
        };
        if !rows.iter().any(matches) {
            return Err(format!("no row or group matches {filter:?}; see --list").into());
        }
        wanted
            .iter_mut()
            .zip(&rows)
            .for_each(|(wanted, row)| *wanted |= matches(row));
    }
    let mut rows: Vec<_> = rows
        .into_iter()
        .zip(wanted)
        .filter_map(|(row, wanted)| wanted.then_some(row))
        .collect();
    if let Some(only) = only {
        rows.retain_mut(|row| {
            row.contenders
                .retain(|contender| contender.name.eq_ignore_ascii_case(only));
            !row.contenders.is_empty()
        });
        if rows.is_empty() {
            return Err(format!("none of these rows has a contender named {only:?}").into());
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(filters: &[&str], only: Option<&str>) -> Result<Vec<String>> {
        let runtime = |name| {
            let mut rows = Rows::new(name);
            rows.group("tasks").add("yield", 2.0, Sample::default);
            rows.group("sizes").add("yield-few", 2.0, Sample::default);
            rows.group("tasks").add("spawn", 2.0, Sample::default);
            rows.group("scale")
                .on_request()
                .add("spawn-many", 2.0, Sample::default);
            rows
        };
        let filters: Vec<_> = filters.iter().map(|&filter| filter.to_owned()).collect();
        let rows = select(merge([runtime("A"), runtime("B")]), &filters, only)?;
        Ok(rows
            .iter()
            .map(|row| format!("{} {:?}", row.name, row.contenders))
            .collect())
    }

    #[test]
    fn rows_merge_by_name_and_stay_with_their_group() {
        let all = selected(&[], None).unwrap();
        assert_eq!(all, ["yield [A, B]", "spawn [A, B]", "yield-few [A, B]"]);
    }

    #[test]
    fn a_full_name_selects_itself_and_a_part_selects_default_rows() {
        let on_b = |filters| selected(filters, Some("b")).unwrap();
        assert_eq!(on_b(&["yield"]), ["yield [B]"]);
        assert_eq!(
            on_b(&["yie", "spa"]),
            ["yield [B]", "spawn [B]", "yield-few [B]"]
        );
        assert_eq!(
            on_b(&["scale", "sizes"]),
            ["yield-few [B]", "spawn-many [B]"]
        );
    }

    #[test]
    fn an_unknown_name_is_an_error() {
        assert!(
            selected(&["yield", "yeild"], None)
                .unwrap_err()
                .to_string()
                .contains("yeild")
        );
        assert!(selected(&[], Some("C")).is_err());
    }
}
