//! Lines of text split into cells, and tables of labels made into calls.

use std::ops::Range;
use std::path::PathBuf;

use admixk_core::text::{self, Fault, Layout, Line};
use admixk_core::{Genotypes, TableShape};
use numpy::ndarray::{Array2, ArrayView3, ArrayViewMut3, Axis, Slice};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::calls::Calls;
use crate::worker::{self, require};

/// Individuals are transposed this many at a time. A judgement: a tile stays in a core's first cache.
const TILE_INDIVIDUALS: usize = 128;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_LABELS", text::MAX_LABELS)?;
    module.add_function(wrap_pyfunction!(gunzip, module)?)?;
    module.add_function(wrap_pyfunction!(index_lines, module)?)?;
    module.add_function(wrap_pyfunction!(has_open_quote, module)?)?;
    module.add_function(wrap_pyfunction!(count_cells, module)?)?;
    module.add_function(wrap_pyfunction!(number_labels, module)?)?;
    module.add_function(wrap_pyfunction!(split_lines, module)?)?;
    module.add_function(wrap_pyfunction!(lines_with, module)?)?;
    module.add_function(wrap_pyfunction!(has_unpaired_quotes, module)?)?;
    module.add_function(wrap_pyfunction!(doubtful_lines, module)?)?;
    module.add_function(wrap_pyfunction!(split_line, module)?)?;
    module.add_function(wrap_pyfunction!(line_sizes, module)?)?;
    module.add_function(wrap_pyfunction!(row_sizes, module)?)?;
    module.add_function(wrap_pyfunction!(read_labels, module)?)?;
    module.add_function(wrap_pyfunction!(used_codes, module)?)?;
    module.add_function(wrap_pyfunction!(calls_from_labels, module)?)?;
    module.add_function(wrap_pyfunction!(calls_from_dosages, module)?)
}

/// The content of a gzip file, or None if it is over `limit` bytes.
#[pyfunction]
fn gunzip(py: Python<'_>, path: PathBuf, limit: usize) -> PyResult<Option<Bound<'_, PyBytes>>> {
    let content = worker::run(py, Some(1), |monitor| text::gunzip(&path, limit, monitor))?;
    Ok(content.map(|bytes| PyBytes::new(py, &bytes)))
}

fn ascii(separator: Option<char>) -> PyResult<Option<u8>> {
    require(
        separator.is_none_or(|mark| mark.is_ascii() && mark != '"'),
        "a separator is ASCII, and no quote",
    )?;
    Ok(separator.map(|mark| mark as u8))
}

/// The lines of a text, as lines x 4: the byte at which each starts, that at which it stops, its number,
/// and its [`text::initial`] or 0. Python keeps these in place of an object for each line.
#[pyfunction]
fn index_lines<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyArray2<u32>>> {
    require(text.len() < u32::MAX as usize, "a text has under 4 GB")?;
    let mut spans = Vec::new();
    for (line, number) in text::find_lines(text).zip(1..) {
        let initial = text::initial(&text[line.clone()]).unwrap_or(0);
        spans.extend([line.start as u32, line.end as u32, number, initial.into()]);
    }
    Ok(Array2::from_shape_vec((spans.len() / 4, 4), spans).expect("four for each line").into_pyarray(py))
}

/// Whether any line has an odd number of quotes.
#[pyfunction]
fn has_open_quote(text: &[u8]) -> bool {
    text::has_open_quote(text)
}

/// Some lines of a text, from their rows of `index_lines`.
fn lines_at<'a>(
    text: &'a [u8],
    spans: &PyReadonlyArray2<u32>,
    separator: Option<char>,
) -> PyResult<Vec<Line<'a>>> {
    let (spans, separator) = (spans.as_array(), ascii(separator)?);
    require(spans.ncols() >= 2, "a line has a start and a stop")?;
    let mut lines = Vec::with_capacity(spans.nrows());
    for (&start, &stop) in spans.column(0).iter().zip(spans.column(1)) {
        match text.get(start as usize..stop as usize).map(std::str::from_utf8) {
            Some(Ok(text)) => lines.push(Line { text, separator }),
            _ => require(false, "a line is UTF-8, and lies within its text")?,
        }
    }
    Ok(lines)
}

/// `line_sizes` for many lines, as lines x 3.
#[pyfunction]
fn count_cells<'py>(
    py: Python<'py>,
    text: &[u8],
    spans: PyReadonlyArray2<u32>,
    separator: Option<char>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let lines = lines_at(text, &spans, separator)?;
    let sizes = worker::run(py, threads, |_| Ok(text::sizes_of(&lines)))?;
    let size = |(row, kind): (usize, usize)| {
        let sizes: text::Sizes = sizes[row];
        [sizes.cells, sizes.trimmed, sizes.filled][kind] as i64
    };
    Ok(Array2::from_shape_fn((sizes.len(), 3), size).into_pyarray(py))
}

/// Numbers the labels in columns `start..stop` of lines that have `width` cells.
#[pyfunction]
fn number_labels<'py>(
    py: Python<'py>,
    text: &[u8],
    spans: PyReadonlyArray2<u32>,
    separator: Option<char>,
    columns: (usize, usize, usize),
    skip_empty: bool,
    threads: Option<usize>,
) -> PyResult<LabelsOrFault<'py>> {
    let (start, stop, width) = columns;
    require(start <= stop && stop <= width, "the columns must lie within the width")?;
    let lines = lines_at(text, &spans, separator)?;
    let layout = Layout { width, columns: start..stop, skip_empty };
    // NumPy asks for large pages of memory, which are filled far sooner than ordinary ones.
    let codes = PyArray1::zeros(py, layout.n_codes(&lines), false);
    let mut borrowed = codes.readwrite();
    let room = borrowed.as_slice_mut().expect("a new array is contiguous");
    Ok(match worker::run(py, threads, |monitor| text::read_table(&lines, &layout, room, monitor))? {
        Ok(table) => LabelsOrFault::Labels(codes, table.labels, table.others),
        Err(Fault::Ragged(row)) => LabelsOrFault::Fault(row, true),
        Err(Fault::TooManyLabels(row)) => LabelsOrFault::Fault(row, false),
    })
}

/// `text.split("\n")`, which is slow where lines are long.
#[pyfunction]
fn split_lines<'py>(py: Python<'py>, text: &str) -> Vec<Bound<'py, PyString>> {
    text::split_lines(text).map(|line| PyString::new(py, line)).collect()
}

fn find_lines(lines: &Bound<'_, PyList>, is_wanted: impl Fn(&str) -> bool) -> PyResult<Vec<usize>> {
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if is_wanted(line.extract()?) {
            found.push(index);
        }
    }
    Ok(found)
}

/// The indices of the lines that have any of these ASCII characters.
#[pyfunction]
fn lines_with(lines: &Bound<'_, PyList>, marks: &str) -> PyResult<Vec<usize>> {
    require(marks.is_ascii(), "the marks are ASCII")?;
    find_lines(lines, |line| text::has_any(line, marks.as_bytes()))
}

/// Whether any line has an odd number of quotes.
#[pyfunction]
fn has_unpaired_quotes(lines: &Bound<'_, PyList>) -> PyResult<bool> {
    Ok(!find_lines(lines, |line| text::count_quotes(line) % 2 == 1)?.is_empty())
}

/// The indices of the lines that may be blank or comments. The others surely are neither.
#[pyfunction]
fn doubtful_lines(lines: &Bound<'_, PyList>) -> PyResult<Vec<usize>> {
    find_lines(lines, |line| !text::starts_plainly(line))
}

/// The first `count` cells of a line, or all of them.
#[pyfunction]
fn split_line<'py>(
    py: Python<'py>,
    text: &str,
    separator: Option<char>,
    count: Option<usize>,
) -> PyResult<Vec<Bound<'py, PyString>>> {
    let mut cells = Vec::new();
    let line = Line { text, separator: ascii(separator)? };
    line.first_cells(count.unwrap_or(usize::MAX), |cell| cells.push(PyString::new(py, cell)));
    Ok(cells)
}

/// The number of a line's cells: all, up to the last that is not empty, and those that are not empty.
#[pyfunction]
fn line_sizes(text: &str, separator: Option<char>) -> PyResult<(usize, usize, usize)> {
    let sizes = Line { text, separator: ascii(separator)? }.sizes();
    Ok((sizes.cells, sizes.trimmed, sizes.filled))
}

/// The `text` and `separator` of Python's rows. The text is shared, not copied.
struct Rows(Vec<(PyBackedStr, Option<u8>)>);

impl Rows {
    fn new(rows: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = rows.py();
        let parts = rows.try_iter()?.map(|row| {
            let row = row?;
            let text: PyBackedStr = row.getattr(intern!(py, "text"))?.extract()?;
            let separator: Option<char> = row.getattr(intern!(py, "separator"))?.extract()?;
            Ok((text, ascii(separator)?))
        });
        parts.collect::<PyResult<_>>().map(Self)
    }

    fn lines(&self) -> Vec<Line<'_>> {
        self.0.iter().map(|(text, separator)| Line { text, separator: *separator }).collect()
    }
}

/// `line_sizes` for each row, as rows x 3.
#[pyfunction]
fn row_sizes<'py>(rows: &Bound<'py, PyAny>, threads: Option<usize>) -> PyResult<Bound<'py, PyArray2<i64>>> {
    let (py, rows) = (rows.py(), Rows::new(rows)?);
    let lines = rows.lines();
    let sizes = worker::run(py, threads, |_| Ok(text::sizes_of(&lines)))?;
    let size = |(row, kind): (usize, usize)| {
        let sizes: text::Sizes = sizes[row];
        [sizes.cells, sizes.trimmed, sizes.filled][kind] as i64
    };
    Ok(Array2::from_shape_fn((sizes.len(), 3), size).into_pyarray(py))
}

#[derive(IntoPyObject)]
enum LabelsOrFault<'py> {
    /// The codes row by row, the labels, and the other cells with a newline after each.
    Labels(Bound<'py, PyArray1<i16>>, Vec<String>, String),
    /// The index of the first bad row, and whether it is ragged. Otherwise it has a label too many.
    Fault(usize, bool),
}

/// Numbers the labels in columns `start..stop` of rows that have `width` cells.
#[pyfunction]
fn read_labels<'py>(
    rows: &Bound<'py, PyAny>,
    width: usize,
    start: usize,
    stop: usize,
    skip_empty: bool,
    threads: Option<usize>,
) -> PyResult<LabelsOrFault<'py>> {
    require(start <= stop && stop <= width, "the columns must lie within the width")?;
    let (py, rows) = (rows.py(), Rows::new(rows)?);
    let (lines, layout) = (rows.lines(), Layout { width, columns: start..stop, skip_empty });
    // NumPy asks for large pages of memory, which are filled far sooner than ordinary ones.
    let codes = PyArray1::zeros(py, layout.n_codes(&lines), false);
    let mut borrowed = codes.readwrite();
    let room = borrowed.as_slice_mut().expect("a new array is contiguous");
    Ok(match worker::run(py, threads, |monitor| text::read_table(&lines, &layout, room, monitor))? {
        Ok(table) => LabelsOrFault::Labels(codes, table.labels, table.others),
        Err(Fault::Ragged(row)) => LabelsOrFault::Fault(row, true),
        Err(Fault::TooManyLabels(row)) => LabelsOrFault::Fault(row, false),
    })
}

/// The distinct codes in a table, ascending.
#[pyfunction]
fn used_codes(py: Python<'_>, codes: PyReadonlyArray2<i16>) -> Vec<i16> {
    let codes = codes.as_array();
    py.detach(|| {
        let mut is_used = [false; 1 << 16];
        codes.for_each(|code| is_used[usize::from(code.cast_unsigned())] = true);
        (0..=i16::MAX).filter(|&code| is_used[code as usize]).collect()
    })
}

fn shape_of(table: &ArrayView3<i16>) -> TableShape {
    let (n_individuals, n_loci, depth) = table.dim();
    TableShape { n_individuals, n_loci, depth }
}

/// Copies some loci of an individuals x loci x depth table into `block`, as loci x depth x individuals.
fn transpose(table: &ArrayView3<i16>, loci: Range<usize>, block: &mut [i16]) {
    let from = table.slice_axis(Axis(1), Slice::from(loci)).permuted_axes([1, 2, 0]);
    let mut to = ArrayViewMut3::from_shape(from.raw_dim(), block).expect("a block of that size");
    // All the copies of a tile are taken before the next, as they often share cache lines.
    let tiles = from.axis_chunks_iter(Axis(2), TILE_INDIVIDUALS);
    for (from, mut to) in tiles.zip(to.axis_chunks_iter_mut(Axis(2), TILE_INDIVIDUALS)) {
        for (from, mut to) in from.axis_iter(Axis(1)).zip(to.axis_iter_mut(Axis(1))) {
            to.assign(&from);
        }
    }
}

/// Calls from individuals x loci x depth codes, and the alleles of one locus after another.
/// `allele_of` has a list for each allele copy that a code stands for.
#[pyfunction]
fn calls_from_labels<'py>(
    py: Python<'py>,
    copies: PyReadonlyArray3<i16>,
    allele_of: Vec<Vec<i32>>,
    threads: Option<usize>,
) -> PyResult<(Calls, Bound<'py, PyArray1<i32>>)> {
    let table = copies.as_array();
    let fetch = |loci: Range<usize>, block: &mut [i16]| transpose(&table, loci, block);
    let (genotypes, alleles) = worker::run(py, threads, |monitor| {
        Genotypes::from_label_table(shape_of(&table), fetch, &allele_of, monitor)
    })?;
    Ok((Calls(genotypes), alleles.into_pyarray(py)))
}

/// Diploid SNPs from individuals x loci dosages.
#[pyfunction]
fn calls_from_dosages(
    py: Python<'_>,
    dosages: PyReadonlyArray2<i16>,
    threads: Option<usize>,
) -> PyResult<Calls> {
    let table = dosages.as_array().insert_axis(Axis(2));
    let fetch = |loci: Range<usize>, block: &mut [i16]| transpose(&table, loci, block);
    worker::run(py, threads, |monitor| Genotypes::from_dosage_table(shape_of(&table), fetch, monitor))
        .map(Calls)
}
