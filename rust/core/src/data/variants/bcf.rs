//! BCF 2.1 and 2.2, as section 6 of the VCF specification lays them out.

use std::collections::HashMap;
use std::path::Path;

use super::records::{Fault, Records, Refusal};
use super::source::{MAX_RECORD, Source};
use super::support::{Call, Fields, Sample, Sum, are_flat, numbers_in_text};
use super::{Options, sample_names};
use crate::{Error, Monitor, Result};

type Parsed<T> = std::result::Result<T, Fault>;

const DAMAGED: &str = "the data are truncated or damaged. Copy or download the file again.";

pub fn read<'a>(
    path: &Path,
    source: &mut Source,
    options: &'a Options,
    monitor: &Monitor,
) -> Result<(Vec<String>, Records<'a>)> {
    let mut bytes = Vec::new();
    let header =
        read_header(source, &mut bytes).map_err(|fault| Error::format(path, format!("header: {fault}")))?;
    let mut records = Records::new(header.samples.len(), options)?;
    for number in 1u64.. {
        monitor.check()?;
        if records.left_in_trial() == Some(0) {
            records.end_trial();
        }
        match read_record(source, &header, &mut bytes, &mut records) {
            Ok(true) => {}
            Ok(false) => break,
            Err(refusal) => {
                return Err(refusal.placed(|fault| Error::format(path, format!("record {number}: {fault}"))));
            }
        }
    }
    Ok((header.samples, records))
}

/// Replaces `bytes` with exactly `count` new ones.
fn read_exactly(source: &mut Source, count: usize, bytes: &mut Vec<u8>) -> Parsed<()> {
    if count > MAX_RECORD {
        return Err(format!(
            "it claims {count} bytes, over the limit of {} MB, so {DAMAGED}",
            MAX_RECORD >> 20
        ));
    }
    bytes.clear();
    if source.append(count, bytes)? == count { Ok(()) } else { Err(DAMAGED.into()) }
}

/// Names by number: in order of appearance, unless the header gives each an IDX.
#[derive(Default)]
struct Dictionary {
    names: HashMap<i64, String>,
    numbers: HashMap<String, i64>,
}

impl Dictionary {
    fn add(&mut self, name: &str, index: Option<i64>) {
        if !self.numbers.contains_key(name) {
            let index = index.unwrap_or(self.numbers.len() as i64);
            self.numbers.insert(name.into(), index);
            self.names.insert(index, name.into());
        }
    }

    fn name(&self, index: i64) -> Parsed<&str> {
        self.names
            .get(&index)
            .map(String::as_str)
            .ok_or_else(|| format!("it uses a name that the header lacks, so {DAMAGED}"))
    }
}

struct Header {
    samples: Vec<String>,
    contigs: Dictionary,
    keys: Dictionary,
}

fn read_header(source: &mut Source, bytes: &mut Vec<u8>) -> Parsed<Header> {
    read_exactly(source, 9, bytes)?;
    if bytes[3] != 2 {
        return Err(
            "this is BCF version 1, which is obsolete. Convert it to VCF with samtools 0.1.19.".into()
        );
    }
    let length = Cursor(&bytes[5..]).word()?;
    read_exactly(source, length as usize, bytes)?;
    let (mut contigs, mut keys) = (Dictionary::default(), Dictionary::default());
    keys.add("PASS", Some(0));
    for line in bytes.split(|&byte| byte == b'\n' || byte == 0) {
        if line.starts_with(b"#CHROM") {
            return Ok(Header { samples: sample_names(line)?, contigs, keys });
        }
        let line = String::from_utf8_lossy(line);
        let Some((kind, fields)) = line.split_once("=<") else { continue };
        let values = |key: &'static str| {
            fields.trim_end_matches('>').split(',').filter_map(move |field| field.strip_prefix(key))
        };
        let (name, index) =
            (values("ID=").next(), values("IDX=").next_back().and_then(|index| index.parse().ok()));
        match (kind, name) {
            ("##contig", Some(name)) => contigs.add(name, index),
            ("##FILTER" | "##INFO" | "##FORMAT", Some(name)) => keys.add(name, index),
            _ => {}
        }
    }
    Err(format!("there is no #CHROM line, so {DAMAGED}"))
}

/// Adds the next record, or returns false at the end of the file.
fn read_record(
    source: &mut Source,
    header: &Header,
    bytes: &mut Vec<u8>,
    records: &mut Records,
) -> std::result::Result<bool, Refusal> {
    bytes.clear();
    if source.append(8, bytes)? == 0 {
        return Ok(false);
    }
    let mut lengths = Cursor(bytes);
    let (site_length, calls_length) = (lengths.word()? as usize, lengths.word()? as usize);
    read_exactly(source, site_length.saturating_add(calls_length), bytes)?;
    let (mut site, mut calls) = (Cursor(&bytes[..site_length]), Cursor(&bytes[site_length..]));

    let contig = header.contigs.name(site.word()?.into())?;
    let position = i64::from(site.word()? as i32) + 1;
    site.take(8)?;
    let (n_alleles, shape) = (site.word()? as usize >> 16, site.word()? as usize);
    let (n_samples, n_fields) = (shape & 0xff_ffff, shape >> 24);
    if n_fields > 0 && n_samples != records.n_samples() {
        return Err(format!(
            "it has {n_samples} samples and the header {}, so {DAMAGED}",
            records.n_samples()
        )
        .into());
    }
    let id = site.values(1)?.bytes;
    let alleles = (0..n_alleles).map(|_| Ok(site.values(1)?.bytes)).collect::<Parsed<Vec<_>>>()?;
    let filters = site.values(1)?;
    if filters.length > header.keys.names.len() {
        return Err(format!("it has more filters than the header, so {DAMAGED}").into());
    }
    let filters =
        filters.integers().map(|index| header.keys.name(index)).collect::<Parsed<Vec<_>>>()?.join(";");
    records.push_site(position, [contig.as_bytes(), id, filters.as_bytes()], &alleles)?;

    let mut support = Fields::new();
    for _ in 0..n_fields {
        let key = calls.integer()?;
        let values = calls.values(n_samples)?;
        support.add(header.keys.name(key)?.as_bytes(), values);
    }
    if !support.is_empty() {
        records.remember(bytes);
    }
    let samples = (0..n_samples).map(SampleNumber);
    records.push_likelihoods(&alleles, &support, samples.clone())?;
    if records.skip_calls() {
        return Ok(true);
    }
    records.begin_calls(n_alleles);
    if let Some(values) = support.gt {
        for (at, value) in values.integers().enumerate() {
            // The low bit is the phase. Zero is a missing allele, and negative values pad a short call.
            if value >> 1 > 0 {
                records.add_copy(at / values.length, (value >> 1) as usize - 1, n_alleles)?;
            }
        }
        if records.has_limits() || !support.is_empty() {
            records.judge_calls(&support, samples);
        }
    }
    records.without_calls += usize::from(support.gt.is_none());
    records.end_calls();
    Ok(true)
}

/// The codes of three types of values.
const BYTE: u8 = 1;
const FLOAT: u8 = 5;
const TEXT: u8 = 7;

struct Cursor<'a>(&'a [u8]);

/// Typed vectors of `length` values, each `width` bytes wide.
#[derive(Clone, Copy)]
struct Values<'a> {
    bytes: &'a [u8],
    kind: u8,
    width: usize,
    length: usize,
}

/// The bits of the float that pads a short vector.
const FLOAT_PADDING: i64 = 0x7f80_0002;

struct SampleNumber(usize);

/// A field that the header does not declare is stored as text.
impl Sample<Values<'_>> for SampleNumber {
    #[inline]
    fn sum(&self, values: Values) -> Sum {
        let own = values.of(self.0);
        match own.kind {
            // Most depths and qualities are one byte.
            BYTE if own.bytes.len() == 1 => Sum::of(std::iter::once((own.bytes[0] as i8).into())),
            TEXT => Sum::of_text(own.bytes),
            FLOAT => Sum::of(own.integers().map(|bits| f32::from_bits(bits as u32).into())),
            _ => Sum::of(own.integers().map(|value| value as f64)),
        }
    }

    #[inline]
    fn numbers(&self, values: Values, numbers: &mut Vec<f64>) {
        let own = values.of(self.0);
        match own.kind {
            TEXT => numbers.extend(numbers_in_text(own.bytes)),
            FLOAT => numbers.extend(own.floats()),
            _ => numbers.extend(own.whole_numbers()),
        }
    }

    #[inline]
    fn is_flat(&self, values: Values) -> Option<bool> {
        let own = values.of(self.0);
        match own.kind {
            TEXT => are_flat(numbers_in_text(own.bytes)),
            FLOAT => are_flat(own.floats()),
            _ => are_flat(own.whole_numbers()),
        }
    }

    #[inline]
    fn call(&self, values: Values) -> Call {
        let copies = values.of(self.0).integers().filter(|&value| value >= 0);
        Call::of(copies.map(|value| ((value >> 1) - 1).try_into().ok()))
    }
}

impl<'a> Values<'a> {
    /// One sample's vector.
    #[inline]
    fn of(self, sample: usize) -> Self {
        let size = self.length * self.width;
        Self { bytes: &self.bytes[sample * size..][..size], ..self }
    }

    fn floats(&self) -> impl Iterator<Item = f64> + use<'a> {
        let present = self.integers().filter(|&bits| bits != FLOAT_PADDING);
        present.map(|bits| f64::from(f32::from_bits(bits as u32)))
    }

    fn whole_numbers(&self) -> impl Iterator<Item = f64> + use<'a> {
        // The least integer of its width is a missing value, and the next pads a short vector.
        let missing = -1 << (8 * self.width.max(1) - 1);
        let present = self.integers().filter(move |&value| value != missing + 1);
        present.map(move |value| if value == missing { f64::NAN } else { value as f64 })
    }

    fn integers(&self) -> impl Iterator<Item = i64> + use<'a> {
        self.bytes.chunks_exact(self.width.max(1)).map(|bytes| match *bytes {
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
            [a, b] => i16::from_le_bytes([a, b]).into(),
            _ => (bytes[0] as i8).into(),
        })
    }
}

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| DAMAGED.into())
    }

    fn word(&mut self) -> Parsed<u32> {
        self.take(4).map(|b| u32::from_le_bytes([b[0], b[1], b[2], b[3]]))
    }

    fn integer(&mut self) -> Parsed<i64> {
        // One value. Checking that first keeps a damaged length from recursing without end.
        if self.0.first().is_none_or(|descriptor| descriptor >> 4 != 1) {
            return Err(DAMAGED.into());
        }
        self.values(1)?.integers().next().ok_or_else(|| DAMAGED.into())
    }

    /// A type descriptor, then that many vectors.
    fn values(&mut self, vectors: usize) -> Parsed<Values<'a>> {
        let descriptor = self.take(1)?[0];
        let kind = descriptor & 15;
        let width = match kind {
            0 => 0,
            BYTE | TEXT => 1,
            2 => 2,
            3 | FLOAT => 4,
            _ => return Err(DAMAGED.into()),
        };
        let length = match descriptor >> 4 {
            15 => usize::try_from(self.integer()?).map_err(|_| DAMAGED)?,
            short => short.into(),
        };
        Ok(Values {
            bytes: self.take(length.saturating_mul(width).saturating_mul(vectors))?,
            kind,
            width,
            length,
        })
    }
}
