//! Text with a header and then a record a line. A batch is parsed while the next is decompressed.

use std::borrow::Cow;
use std::path::Path;

use memchr::{memchr, memchr2, memrchr};
use rayon::prelude::*;

use super::records::{Fault, Refusal};
use super::source::{MAX_RECORD, Source};
use crate::{Error, Monitor, Result};

/// Text that is read and then parsed in parallel. It is small beside the stored calls of a large file.
const BATCH_BYTES: usize = 2 << 20;
/// Parallel tasks in a batch. The number is fixed, so that it cannot depend on the threads.
const PARTS_PER_BATCH: usize = 16;
/// A batch that long lines have made larger than this is never held beside another.
const HUGE_BATCH_BYTES: usize = 32 << 20;

/// Whole lines, and whether more follow.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    /// Where the unfinished last line starts.
    end: usize,
    is_last: bool,
    fault: Option<Fault>,
}

impl Batch {
    fn refill(&mut self, unfinished: &[u8], source: &mut Source) {
        self.bytes.clear();
        self.bytes.extend_from_slice(unfinished);
        loop {
            let searched = self.bytes.len().saturating_sub(1);
            let arrived = source.append(BATCH_BYTES, &mut self.bytes);
            let fresh = &self.bytes[searched..];
            // A final CR may be half of a CRLF, so it waits for the next batch.
            let cut =
                memrchr(b'\n', fresh).or_else(|| memrchr(b'\r', &fresh[..fresh.len().saturating_sub(1)]));
            self.end = cut.map_or(0, |cut| searched + cut + 1);
            match arrived {
                Err(fault) => self.fault = Some(fault),
                Ok(count) if count < BATCH_BYTES => (self.end, self.is_last) = (self.bytes.len(), true),
                Ok(_) if cut.is_some() => {}
                Ok(_) if self.bytes.len() > MAX_RECORD => {
                    self.fault = Some(format!(
                        "the line is longer than the limit of {} MB. Is this the right file?",
                        MAX_RECORD >> 20
                    ))
                }
                Ok(_) => continue,
            }
            return;
        }
    }

    fn lines(&self) -> Vec<&[u8]> {
        let (mut rest, mut lines) = (&self.bytes[..self.end], Vec::new());
        while !rest.is_empty() {
            let end = memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            lines.push(&rest[..end]);
            rest = &rest[rest.len().min(end + if rest[end..].starts_with(b"\r\n") { 2 } else { 1 })..];
        }
        lines
    }
}

/// The index of the first bad line among some, and its fault.
pub type BadLine = (usize, Refusal);

/// What collects the records that follow a header.
pub trait Body: Send {
    /// What is wrong with a file that has no header.
    const NO_HEADER: &str;

    fn parse(&mut self, lines: &[&[u8]]) -> std::result::Result<(), BadLine>;

    /// Whether a last line that lacks its line break seems to stop within its last value.
    fn is_cut(line: &[u8]) -> bool;
}

/// Gives lines to `header` until it returns a body, and the rest to that.
pub fn read<B: Body>(
    path: &Path,
    source: &mut Source,
    monitor: &Monitor,
    mut header: impl FnMut(&[u8]) -> std::result::Result<Option<B>, Fault>,
) -> Result<B> {
    let at = |line: usize, fault: Fault| Error::line(path, line, fault);
    let (mut batch, mut next) = (Batch::default(), Batch::default());
    batch.refill(&[], source);
    let mut found: Option<B> = None;
    let mut lines_done = 0;
    loop {
        monitor.check()?;
        let more = !batch.is_last && batch.fault.is_none();
        let is_huge = batch.bytes.len() > HUGE_BATCH_BYTES;
        let lines = batch.lines();
        let mut body = &lines[..];
        while found.is_none()
            && let Some(line) = body.split_off_first()
        {
            lines_done += 1;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            found = header(line).map_err(|fault| at(lines_done, fault))?;
        }
        let ((), parsed) = rayon::join(
            || {
                if more && !is_huge {
                    next.refill(&batch.bytes[batch.end..], source);
                }
            },
            || found.as_mut().map_or(Ok(()), |found| found.parse(body)),
        );
        parsed.map_err(|(index, refusal)| refusal.placed(|fault| at(lines_done + index + 1, fault)))?;
        lines_done += body.len();
        if let Some(fault) = &batch.fault {
            return Err(at(lines_done + 1, fault.clone()));
        }
        if batch.is_last {
            if !batch.bytes.ends_with(b"\n") && body.last().is_some_and(|line| B::is_cut(line)) {
                return Err(at(lines_done, "the file stops in the middle of the last call, so it is truncated. If it is whole, end it with a line break.".into()));
            }
            return found.ok_or_else(|| at(lines_done.max(1), B::NO_HEADER.into()));
        }
        if is_huge {
            let unfinished = batch.bytes[batch.end..].to_vec();
            batch = Batch::default();
            next.refill(&unfinished, source);
        }
        std::mem::swap(&mut batch, &mut next);
    }
}

/// Parses runs of lines in parallel, each into what `start` gives for it. `start` sees the runs in order.
pub fn parse_in_parts<T: Send>(
    lines: &[&[u8]],
    start: impl FnMut(&[&[u8]]) -> T,
    parse: impl Fn(&[u8], &mut T) -> std::result::Result<(), Refusal> + Sync,
) -> std::result::Result<Vec<T>, BadLine> {
    let size = lines.len().div_ceil(PARTS_PER_BATCH).max(1);
    let parts: Vec<T> = lines.chunks(size).map(start).collect();
    let parsed = lines.par_chunks(size).zip(parts).enumerate().map(|(part, (lines, mut own))| {
        for (index, line) in lines.iter().enumerate() {
            parse(line, &mut own).map_err(|fault| (part * size + index, fault))?;
        }
        Ok(own)
    });
    parsed.collect::<Vec<_>>().into_iter().collect()
}

/// Whether a line is neither blank nor a comment.
pub fn is_record(line: &[u8]) -> bool {
    line.iter().find(|&&byte| byte != b'"' && !byte.is_ascii_whitespace()).is_some_and(|&byte| byte != b'#')
}

/// A line without the quotes that R and spreadsheets put round its fields.
pub fn unquoted(line: &[u8]) -> Cow<'_, [u8]> {
    match memchr(b'"', line) {
        Some(_) => line.iter().copied().filter(|&byte| byte != b'"').collect(),
        None => line.into(),
    }
}

/// The start of a field, for a message.
pub fn quoted(field: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&field[..field.len().min(20)]))
}

/// A field of nothing but digits, and few enough of them to fit.
pub fn whole_number(field: &[u8]) -> Option<i64> {
    let is_number =
        (1..=i64::MAX.ilog10() as usize).contains(&field.len()) && field.iter().all(u8::is_ascii_digit);
    is_number.then(|| field.iter().fold(0, |number, digit| 10 * number + i64::from(digit - b'0')))
}
