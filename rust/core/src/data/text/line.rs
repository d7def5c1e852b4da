//! The one place where a line is split into cells.

use std::ops::{ControlFlow, Range};

use super::run::{Run, WINDOW, is_plain};

/// A line of text, without its line end.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The text.
    pub text: &'a str,
    /// The ASCII character between cells, which is not a quote, or `None` for any run of white space.
    pub separator: Option<u8>,
}

/// How many cells a line has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// All of them.
    pub cells: usize,
    /// Up to the last that is not empty.
    pub trimmed: usize,
    /// Those that are not empty.
    pub filled: usize,
}

/// The next cells of a line, as UTF-8 without their quotes.
pub(super) enum Cells<'a> {
    One(&'a [u8]),
    Run(Run<'a>),
}

/// Where the lines of a text are, without their newlines.
pub fn find_lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    ends.map(move |end| std::mem::replace(&mut start, end + 1)..end)
}

/// A line's first byte after any spaces, separators and quotes. It tells blank lines and comments apart.
pub fn initial(line: &[u8]) -> Option<u8> {
    line.iter().copied().find(|byte| !b" \t,;\"".contains(byte))
}

/// Whether any line has an odd number of quotes, as the first of a cell with line breaks does.
pub fn has_open_quote(text: &[u8]) -> bool {
    let is_open = |line: Range<usize>| memchr::memchr_iter(b'"', &text[line]).count() % 2 == 1;
    memchr::memchr(b'"', text).is_some() && find_lines(text).any(is_open)
}

/// The parts of a text between its newlines.
pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// Whether a line has any of these ASCII characters.
pub fn has_any(text: &str, marks: &[u8]) -> bool {
    let has = |marks: &[u8]| {
        let mark = |index: usize| marks[index % marks.len()];
        memchr::memchr3(mark(0), mark(1), mark(2), text.as_bytes()).is_some()
    };
    marks.chunks(3).any(has)
}

/// The number of quotes in a line.
pub fn count_quotes(text: &str) -> usize {
    memchr::memchr_iter(b'"', text.as_bytes()).count()
}

/// Whether a line is surely neither blank nor a comment, by how its first cell with anything in it starts.
pub fn starts_plainly(text: &str) -> bool {
    text.bytes().find(|byte| !b" \t,;\"".contains(byte)).is_some_and(|byte| is_plain(byte) && byte != b'#')
}

impl Line<'_> {
    /// Shows `visit` all the cells in order, until it breaks.
    ///
    /// With a separator, cells are as in CSV, less the white space around each. Without one, they are
    /// words, and phrases in quotes.
    #[inline(always)]
    pub(super) fn split<B>(&self, mut visit: impl FnMut(Cells) -> ControlFlow<B>) -> ControlFlow<B> {
        assert!(self.separator.is_none_or(|mark| mark.is_ascii() && mark != b'"'), "no such separator");
        let text = match self.separator {
            Some(_) => self.text,
            // A spreadsheet pads short lines with its own separator.
            None => self.text.trim_end_matches([' ', '\t', ',', ';']),
        };
        let mut unquoted = String::new();
        let mut padded = [0; WINDOW];
        let mut start = 0;
        while start <= text.len() {
            let cells;
            if let Some((run, length)) = self.run_at(&text.as_bytes()[start..], &mut padded) {
                cells = Cells::Run(run);
                start += length;
            } else if let Some(separator) = self.separator {
                start += unquote(&text[start..], separator, &mut unquoted) + 1;
                cells = Cells::One(unquoted.trim().as_bytes());
            } else if let Some((word, rest)) = first_word(&text[start..]) {
                cells = Cells::One(word.as_bytes());
                start = text.len() - rest.len();
            } else {
                break;
            }
            visit(cells)?;
        }
        ControlFlow::Continue(())
    }

    /// The run that the `rest` of the line starts with, if any, and its length in bytes.
    #[inline(always)]
    fn run_at<'a>(&self, rest: &'a [u8], padded: &'a mut [u8; WINDOW]) -> Option<(Run<'a>, usize)> {
        // Where every cell is quoted or follows a space, this spares looking for a run at each.
        let first = match (self.separator, rest) {
            (None, [b' ' | b'\t', second, ..]) => *second,
            _ => *rest.first()?,
        };
        let is_separator = self.separator.map_or(first == b' ' || first == b'\t', |mark| first == mark);
        if !is_plain(first) && !is_separator {
            return None;
        }
        let window = rest.first_chunk().unwrap_or_else(|| {
            padded.fill(b'"');
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        Run::find(window, self.separator)
    }

    /// Shows `visit` the first `count` cells, with any empty ones. The rest of the line is not looked at.
    pub fn first_cells(&self, count: usize, mut visit: impl FnMut(&str)) {
        let mut n_left = count;
        let mut show = |cell: &[u8]| {
            let Some(fewer) = n_left.checked_sub(1) else { return ControlFlow::Break(()) };
            n_left = fewer;
            visit(std::str::from_utf8(cell).expect("cells are whole characters"));
            ControlFlow::Continue(())
        };
        let _ = self.split(|cells| match cells {
            Cells::One(cell) => show(cell),
            Cells::Run(mut run) => run.try_for_each(|cell| show(cell.bytes)),
        });
    }

    /// Counts the cells.
    pub fn sizes(&self) -> Sizes {
        let mut sizes = Sizes::default();
        let _ = self.split(|cells| {
            let (n_cells, n_filled, n_trailing_empty) = match cells {
                Cells::One(cell) => (1, usize::from(!cell.is_empty()), 0),
                Cells::Run(run) => (run.n_cells(), run.without_empty().n_cells(), run.n_trailing_empty()),
            };
            sizes.cells += n_cells;
            sizes.filled += n_filled;
            if n_filled > 0 {
                sizes.trimmed = sizes.cells - n_trailing_empty;
            }
            ControlFlow::<()>::Continue(())
        });
        sizes
    }
}

/// Puts the cell that `text` starts with into `cell`, and returns the number of bytes that it took up.
///
/// A quote is special only at the start. Inside, two quotes stand for one, and a quote that is never
/// closed runs to the end of the line.
fn unquote(text: &str, separator: u8, cell: &mut String) -> usize {
    let length_before = |rest: &str, mark: u8| rest.bytes().take_while(|&byte| byte != mark).count();
    cell.clear();
    let mut rest = text;
    let mut opened = text.trim_start_matches(' ').strip_prefix('"');
    while let Some(inside) = opened {
        let (quoted, after) = inside.split_at(length_before(inside, b'"'));
        cell.push_str(quoted);
        rest = after.strip_prefix('"').unwrap_or(after);
        opened = rest.strip_prefix('"');
        if opened.is_some() {
            cell.push('"');
        }
    }
    let (bare, after) = rest.split_at(length_before(rest, separator));
    cell.push_str(bare);
    text.len() - after.len()
}

/// The first word or quoted phrase, if there is one, and the text after it.
fn first_word(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    if text.is_empty() {
        return None;
    }
    let quoted = text.strip_prefix('"').and_then(|inside| inside.split_once('"'));
    quoted.or_else(|| Some(text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))))
}
