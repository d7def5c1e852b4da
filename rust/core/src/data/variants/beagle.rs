//! Beagle's genotype likelihoods: a row has a marker, two alleles and three values for each individual.

use std::collections::HashSet;
use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::lines::{self, BadLine, Body, is_record, parse_in_parts, quoted, unquoted, whole_number};
use super::records::Fault;
use super::source::Source;
use super::triples::FLAT;
use super::{MAX_SAMPLES, Pipe};
use crate::data::likelihoods::Triple;
use crate::data::{Genotypes, LikelihoodsBuilder, Site, Sites};
use crate::{Monitor, Result};

type Parsed<T> = std::result::Result<T, Fault>;

/// The marker and its two alleles.
const SITE_COLUMNS: usize = 3;
/// ANGSD writes every value like 0.333333, with a tab after it.
const FIXED_WIDTH: usize = 9;

/// The content of a Beagle file.
pub struct Beagle {
    /// "Beagle", with its compression.
    pub layout: String,
    /// The headings of the likelihoods, three for each individual. Empty if the file has no header.
    pub headings: Vec<String>,
    /// A marker has a contig and a position if it is named `CONTIG_POSITION` or `CONTIG:POSITION`.
    pub sites: Sites,
    /// The likelihoods.
    pub genotypes: Genotypes,
    /// The rows, from 0, that repeat an earlier one's marker, alleles and likelihoods.
    pub repeats: Vec<usize>,
}

/// Reads a Beagle file on the current rayon pool. Given a `pipe`, that is read, and `path` only names it.
pub fn read_beagle(path: &Path, pipe: Option<Pipe>, monitor: &Monitor) -> Result<Beagle> {
    let mut source = Source::open(path, pipe, monitor)?;
    let found = lines::read(path, &mut source, monitor, Table::start);
    // A wait that was cancelled looks like a fault in the data.
    monitor.check()?;
    let Table { shape, rows } = found?;
    let genotypes = rows.builder.finish();
    Ok(Beagle {
        repeats: find_repeats(&rows.names, &genotypes),
        layout: format!("Beagle{}", source.compression),
        headings: shape.header.into_iter().skip(SITE_COLUMNS).collect(),
        sites: rows.sites,
        genotypes,
    })
}

/// ANGSD writes a site once for each region that it was given which holds it.
fn find_repeats(names: &[Option<u64>], genotypes: &Genotypes) -> Vec<usize> {
    let likelihoods = genotypes.likelihoods().expect("they were read as likelihoods");
    let mut seen = HashSet::with_capacity(names.len());
    let digest =
        |row: usize, name: u64| xxh3_128_with_seed(bytemuck::cast_slice(likelihoods.codes(row)), name);
    (0..names.len()).filter(|&row| names[row].is_some_and(|name| !seen.insert(digest(row, name)))).collect()
}

struct Table {
    shape: Shape,
    rows: Rows,
}

/// What the first line shows.
struct Shape {
    header: Vec<String>,
    n_individuals: usize,
}

struct Rows {
    builder: LikelihoodsBuilder,
    sites: Sites,
    /// A hash of each row's marker and alleles, unless it has no marker.
    names: Vec<Option<u64>>,
    /// Those of the row being read.
    triples: Vec<Triple>,
}

impl Rows {
    fn new(builder: LikelihoodsBuilder) -> Self {
        Self { builder, sites: Sites::default(), names: Vec::new(), triples: Vec::new() }
    }
}

impl Table {
    /// The table that a line begins, if it does. Filtering rows often takes the header away.
    fn start(line: &[u8]) -> Parsed<Option<Self>> {
        let line = unquoted(line);
        if !is_record(&line) && !is_header(&line) {
            return Ok(None);
        }
        let n_columns = words(&line).count();
        let n_individuals = n_columns.saturating_sub(SITE_COLUMNS) / 3;
        if !(1..=MAX_SAMPLES).contains(&n_individuals) || !n_columns.is_multiple_of(3) {
            return Err(format!(
                "found {n_columns} columns, but a Beagle file has the marker, two alleles and then three for each individual. Check this line, and that no name has a space in it."
            ));
        }
        let header = words(&line).take(if is_header(&line) { n_columns } else { 0 });
        let header = header.map(|word| text(word).map(String::from)).collect::<Parsed<_>>()?;
        let builder = LikelihoodsBuilder::new(n_individuals).map_err(|error| error.to_string())?;
        let mut table = Self { shape: Shape { header, n_individuals }, rows: Rows::new(builder) };
        table.shape.parse_line(&line, &mut table.rows)?;
        Ok(Some(table))
    }
}

impl Body for Table {
    const NO_HEADER: &'static str = "the file has no header and no rows. Check the step that wrote it.";

    fn parse(&mut self, lines: &[&[u8]]) -> std::result::Result<(), BadLine> {
        let start = |_: &[&[u8]]| Rows::new(self.rows.builder.sibling());
        for part in parse_in_parts(lines, start, |line, rows| Ok(self.shape.parse_line(line, rows)?))? {
            self.rows.builder.append(part.builder);
            self.rows.sites.append(&part.sites);
            self.rows.names.extend(part.names);
        }
        Ok(())
    }

    fn is_cut(line: &[u8]) -> bool {
        let mut widths = line.rsplit(u8::is_ascii_whitespace).map(<[u8]>::len);
        let is_short = widths.next().is_some_and(|last| (1..FIXED_WIDTH - 1).contains(&last));
        let others: Vec<usize> = widths.collect();
        is_short
            && others[..others.len().saturating_sub(SITE_COLUMNS)]
                .iter()
                .all(|&width| width == FIXED_WIDTH - 1)
    }
}

impl Shape {
    fn parse_line(&self, line: &[u8], rows: &mut Rows) -> Parsed<()> {
        let line = unquoted(line);
        if is_header(&line) {
            // Files of one chromosome each are often joined with `cat`.
            let is_same = words(&line).eq(self.header.iter().map(String::as_bytes));
            return if is_same {
                Ok(())
            } else {
                Err("a header that is not the file's first line. Join only files that have the same individuals in the same order.".into())
            };
        }
        if !is_record(&line) {
            return Ok(());
        }
        self.parse_row(&line, rows).map_err(|fault| {
            let (found, expected) = (words(&line).count(), SITE_COLUMNS + 3 * self.n_individuals);
            if found == expected {
                return fault;
            }
            format!("found {found} columns where {expected} were expected. The line is cut short, or has a value too many or too few: write or copy the file again.")
        })
    }

    /// The fault of a row with the wrong number of columns is left for the caller to word.
    fn parse_row(&self, mut rest: &[u8], rows: &mut Rows) -> Parsed<()> {
        let [id, first, second] = [(); SITE_COLUMNS].map(|()| text(take_word(&mut rest)));
        let (id, first, second) = (id?, first?, second?);
        let name = [id, first, second].iter().fold(0, |hash, word| xxh3_64_with_seed(word.as_bytes(), hash));
        rows.names.push((!matches!(id, "." | "NA")).then_some(name));
        let (contig, position) = place_of(id).unwrap_or_default();
        rows.sites.push(&Site { contig, position, id, filter: "", alleles: vec![first, second] });
        rest = rest.trim_ascii_start();
        let about = |individual: usize, fault: &str| {
            format!("individual {} has {fault}. Correct or remove the row.", individual + 1)
        };
        rows.triples.clear();
        for individual in 0..self.n_individuals {
            rows.triples.push(match take_fixed(&mut rest) {
                Some(triple) => triple,
                None => take_triple(&mut rest).map_err(|fault| about(individual, &fault))?,
            });
        }
        if !rest.trim_ascii_start().is_empty() {
            return Err(Fault::new());
        }
        let all_zero = "three likelihoods of zero. A missing genotype has three equal ones, such as 0.333333";
        rows.builder.push(&rows.triples).map_err(|individual| about(individual, all_zero))
    }
}

/// ANGSD puts `_` between the contig and the position, and VCFtools `:`. A contig may have either in it.
fn place_of(marker: &str) -> Option<(&str, i64)> {
    let (contig, position) = marker.rsplit_once(['_', ':']).filter(|(contig, _)| !contig.is_empty())?;
    Some((contig, whole_number(position.as_bytes())?))
}

/// Whether a line has `allele1` or the like where a row has its first allele.
fn is_header(line: &[u8]) -> bool {
    let starts_with = |word: &[u8], start: &[u8]| {
        word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
    };
    let mut rest = line;
    let (marker, allele) = (take_word(&mut rest), take_word(&mut rest));
    let marker = marker.strip_prefix(b"#").unwrap_or(marker);
    starts_with(allele, b"allele") && starts_with(take_word(&mut rest), b"allele")
        || marker.eq_ignore_ascii_case(b"marker")
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn text(word: &[u8]) -> Parsed<&str> {
    std::str::from_utf8(word)
        .map_err(|_| "this is not UTF-8 text. The file is damaged, or needs saving as UTF-8.".into())
}

/// The next word, which is empty at the end of the line.
#[inline]
fn take_word<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let trimmed = rest.trim_ascii_start();
    let word;
    (word, *rest) =
        trimmed.split_at(trimmed.iter().position(u8::is_ascii_whitespace).unwrap_or(trimmed.len()));
    word
}

/// The fast path: three values as ANGSD writes them, in millionths.
#[inline(always)]
fn take_fixed(rest: &mut &[u8]) -> Option<Triple> {
    let (bytes, after) = rest.split_first_chunk::<{ 3 * FIXED_WIDTH }>()?;
    let mut is_fixed = true;
    let triple = std::array::from_fn(|index| {
        let [value @ .., separator]: [u8; FIXED_WIDTH] = bytes.as_chunks().0[index];
        // Each byte becomes its digit, and the point becomes zero. Anything more then sets a byte's top bit.
        let digits = u64::from_le_bytes(value) ^ u64::from_le_bytes(*b"0.000000");
        let excess = (digits | digits.wrapping_add(0x7676_7676_7676_7f76)) & 0x8080_8080_8080_8080;
        is_fixed &= (excess == 0) & ((separator == b'\t') | (separator == b' '));
        // The units take the point's place. Then neighbours are joined into numbers of two, four and eight digits.
        let digits = digits & !0xffff | (digits & 0xff) << 8;
        let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i32 as f32
    });
    is_fixed.then(|| {
        *rest = after;
        triple
    })
}

/// Three values in any notation. They are scaled here, as they may be too small for single precision.
fn take_triple(rest: &mut &[u8]) -> Parsed<Triple> {
    let words = [(); 3].map(|()| take_word(rest));
    *rest = rest.trim_ascii_start();
    if words.iter().all(|word| matches!(*word, b"NA" | b".")) {
        return Ok(FLAT);
    }
    let mut values = [0.0; 3];
    for (value, word) in values.iter_mut().zip(words) {
        let number = std::str::from_utf8(word).ok().and_then(|word| word.parse::<f64>().ok());
        *value = number
            .filter(|number| number.is_finite())
            .ok_or_else(|| format!("the likelihood {}, which is not a number", quoted(word)))?;
        if *value < 0.0 {
            return Err(format!(
                "the negative likelihood {}. Beagle files hold plain likelihoods, not logarithms",
                quoted(word)
            ));
        }
    }
    let top = values.into_iter().fold(f64::MIN_POSITIVE, f64::max);
    Ok(values.map(|value| (value / top) as f32))
}
