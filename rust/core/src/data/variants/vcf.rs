//! VCF text.

use std::path::Path;

use super::diploid::parse_diploid_snp;
use super::lines::{self, BadLine, Body, is_record, parse_in_parts, quoted, unquoted, whole_number};
use super::records::{Fault, Records, Refusal};
use super::source::Source;
use super::support::{Call, Fields, Sample, Sum, are_flat, numbers_in_text};
use super::{Options, sample_names};
use crate::data::genotypes::MAX_ALLELES;
use crate::{Monitor, Result};

pub fn read<'a>(
    path: &Path,
    source: &mut Source,
    options: &'a Options,
    monitor: &Monitor,
) -> Result<(Vec<String>, Records<'a>)> {
    let mut samples = Vec::new();
    let records = lines::read(path, source, monitor, |line| {
        let Some(names) = header_line(line)? else { return Ok(None) };
        samples = names;
        Records::new(samples.len(), options).map(Some).map_err(|error| error.to_string())
    })?;
    Ok((samples, records))
}

impl Body for Records<'_> {
    const NO_HEADER: &'static str = "the file ends with no #CHROM line, so it is truncated or is not a VCF.";

    fn parse(&mut self, lines: &[&[u8]]) -> std::result::Result<(), BadLine> {
        let mut done = 0;
        loop {
            if self.left_in_trial() == Some(0) {
                self.end_trial();
            }
            // The trial ends at the same record wherever the batches do.
            let mut places = (done..lines.len()).filter(|&index| is_record(lines[index]));
            let end = self.left_in_trial().and_then(|left| places.nth(left)).unwrap_or(lines.len());
            parse_lines(&lines[done..end], self).map_err(|(index, fault)| (done + index, fault))?;
            if end == lines.len() {
                return Ok(());
            }
            done = end;
        }
    }

    fn is_cut(line: &[u8]) -> bool {
        let ploidy =
            |field: &[u8]| field.iter().take_while(|&&b| b != b':').filter(|b| b"/|".contains(b)).count();
        let mut fields = line.rsplit(|&byte| byte == b'\t');
        matches!((fields.next(), fields.next()), (Some(last @ [b'0'..=b'9', ..]), Some(before)) if ploidy(last) < ploidy(before))
    }
}

/// The samples, if this is the `#CHROM` line.
fn header_line(line: &[u8]) -> std::result::Result<Option<Vec<String>>, Fault> {
    let line = line.trim_ascii_start();
    let text = line.strip_prefix(b"\"").unwrap_or(line);
    if text.get(..6).is_some_and(|start| start.eq_ignore_ascii_case(b"#CHROM")) {
        return sample_names(line).map(Some);
    }
    if !text.starts_with(b"#") && text.trim_ascii_end().split(|&byte| byte == b'\t').count() >= 8 {
        return Err(
            "a record comes before the #CHROM line, which names the samples. Restore the header.".into()
        );
    }
    Ok(None)
}

fn parse_lines(lines: &[&[u8]], records: &mut Records) -> std::result::Result<(), BadLine> {
    let mut number = records.number;
    let start = |lines: &[&[u8]]| {
        let part = (records.sibling(number), vec![0; records.n_samples()]);
        number += lines.iter().filter(|line| is_record(line)).count();
        part
    };
    let parts = parse_in_parts(lines, start, |line, (own, codes)| parse_line(line, own, codes))?;
    parts.into_iter().for_each(|(part, _)| records.append(part));
    Ok(())
}

fn parse_line(line: &[u8], records: &mut Records, codes: &mut [u8]) -> std::result::Result<(), Refusal> {
    let unquoted = unquoted(line);
    let line = unquoted.trim_ascii();
    if line.starts_with(b"#CHROM") {
        let fault = "a second header. Join VCF files with `bcftools concat` or `bcftools merge`.";
        return Err(Refusal::Malformed(fault.into()));
    }
    if !is_record(line) {
        return Ok(());
    }
    let n_samples = codes.len();
    let fields: Vec<&[u8]> = line.splitn(10, |&byte| byte == b'\t').map(<[u8]>::trim_ascii).collect();
    let &[contig, position, id, reference, alternates, _, filter, _, format, calls] = &fields[..] else {
        return Err(ragged(fields.len(), n_samples).into());
    };
    let position = whole_number(position).ok_or_else(|| {
        format!("POS is {}, not a whole number. Correct or remove the record.", quoted(position))
    })?;
    let mut alleles = vec![reference];
    alleles.extend(alternates.split(|&byte| byte == b',').filter(|_| alternates != b".").take(MAX_ALLELES));
    records.push_site(position, [contig, id, filter], &alleles)?;
    let mut support = Fields::new();
    for (index, key) in format.split(|&byte| byte == b':').enumerate() {
        support.add(key, index);
    }
    if !support.is_empty() {
        records.remember(line);
    }
    let check_width = || match memchr::memchr_iter(b'\t', calls).count() + 1 {
        n_calls if n_calls == n_samples => Ok(()),
        n_calls => Err(ragged(9 + n_calls, n_samples)),
    };
    if records.reads_likelihoods() {
        check_width()?;
        records.push_likelihoods(&alleles, &support, samples(calls))?;
    }
    if records.skip_calls() {
        return Ok(());
    }
    let place = support.gt;
    let needs_judging =
        records.has_limits() || !support.is_empty() && (place != Some(0) || may_lack_reads(calls));
    if place == Some(0) && alleles.len() <= 2 && parse_diploid_snp(calls, codes) {
        if needs_judging {
            records.judge_codes(codes, &support, samples(calls));
        }
        records.push_codes(codes);
        return Ok(());
    }
    check_width()?;
    records.begin_calls(alleles.len());
    if let Some(place) = place {
        for (sample, column) in samples(calls).enumerate() {
            parse_call(column.field(place).trim_ascii(), sample, alleles.len(), records)?;
        }
    }
    if needs_judging {
        records.judge_calls(&support, samples(calls));
    }
    records.without_calls += usize::from(place.is_none());
    records.end_calls();
    Ok(())
}

/// One sample's column, whose fields are found by their place in FORMAT.
#[derive(Clone, Copy)]
struct Column<'a>(&'a [u8]);

impl<'a> Column<'a> {
    /// The column from the start of a field. Trailing fields may be left out.
    #[inline(always)]
    fn tail(self, place: usize) -> &'a [u8] {
        let mut rest = self.0;
        for _ in 0..place {
            let Some(colon) = rest.iter().position(|&byte| byte == b':') else { return b"." };
            rest = &rest[colon + 1..];
        }
        rest
    }

    #[inline(always)]
    fn field(self, place: usize) -> &'a [u8] {
        let rest = self.tail(place);
        &rest[..rest.iter().position(|&byte| byte == b':').unwrap_or(rest.len())]
    }
}

/// The fast path for PL and AD: appends a field of whole numbers, or returns false.
#[inline(always)]
fn take_whole_numbers(mut rest: &[u8], numbers: &mut Vec<f64>) -> bool {
    loop {
        let (mut number, mut n_digits) = (0u32, 0);
        while let Some(byte @ b'0'..=b'9') = rest.get(n_digits) {
            number = number.wrapping_mul(10).wrapping_add(u32::from(byte - b'0'));
            n_digits += 1;
        }
        if !(1..=u32::MAX.ilog10() as usize).contains(&n_digits) {
            return false;
        }
        numbers.push(number.into());
        match rest.get(n_digits) {
            Some(b',') => rest = &rest[n_digits + 1..],
            end => return end.is_none_or(|&byte| byte == b':'),
        }
    }
}

impl Sample<usize> for Column<'_> {
    #[inline(always)]
    fn sum(&self, place: usize) -> Sum {
        Sum::of_text(self.field(place))
    }

    #[inline]
    fn numbers(&self, place: usize, numbers: &mut Vec<f64>) {
        let n_before = numbers.len();
        if !take_whole_numbers(self.tail(place), numbers) {
            numbers.truncate(n_before);
            numbers.extend(numbers_in_text(self.field(place)));
        }
    }

    #[inline]
    fn is_flat(&self, place: usize) -> Option<bool> {
        are_flat(numbers_in_text(self.field(place)))
    }

    #[inline(always)]
    fn call(&self, place: usize) -> Call {
        let digit = |byte: u8| byte.is_ascii_digit().then(|| u16::from(byte - b'0'));
        match *self.field(place) {
            [first, b'/' | b'|', second] => Call::of([digit(first), digit(second)]),
            ref call => {
                Call::of(copies(call.trim_ascii()).map(|allele| whole_number(allele)?.try_into().ok()))
            }
        }
    }
}

/// The alleles of a call, as text. From VCF 4.4 the first may have a phase mark too.
#[inline]
fn copies(call: &[u8]) -> impl Iterator<Item = &[u8]> {
    let alleles = call.strip_prefix(b"/").or(call.strip_prefix(b"|")).unwrap_or(call);
    alleles.split(|&byte| byte == b'/' || byte == b'|')
}

fn samples(calls: &[u8]) -> impl Iterator<Item = Column<'_>> {
    let mut start = 0;
    memchr::memchr_iter(b'\t', calls).chain([calls.len()]).map(move |end| {
        let sample = &calls[start..end];
        start = end + 1;
        Column(sample)
    })
}

/// Whether any field after the first may be all zeros. It is a quick look that spares most lines the
/// slow one, so it passes over only those that start like `0,12`, the usual PL of a call with reads.
fn may_lack_reads(calls: &[u8]) -> bool {
    let shifted = |by: usize| calls.get(by..).unwrap_or_default();
    let windows = calls.iter().zip(shifted(1)).zip(shifted(2)).zip(shifted(3));
    // Without branches, so that the loop is vectorised. Spaces, signs and the point sort below 0.
    let found = windows.fold(false, |found, (((&a, &b), &c), &d)| {
        found | (a == b':') & (b <= b'0') & !((c == b',') & (d > b'0'))
    });
    found || calls[calls.len().saturating_sub(3)..].windows(2).any(|pair| pair == b":0")
}

fn ragged(columns: usize, n_samples: usize) -> Fault {
    format!(
        "found {columns} tab-separated columns, but the header has {}. The line is cut short or damaged: write or copy the file again.",
        9 + n_samples
    )
}

fn parse_call(
    call: &[u8],
    sample: usize,
    n_alleles: usize,
    records: &mut Records,
) -> std::result::Result<(), Fault> {
    for allele in copies(call).filter(|&allele| allele != b".") {
        if !(1..=6).contains(&allele.len()) || !allele.iter().all(u8::is_ascii_digit) {
            return Err(format!(
                "sample {} has the call {}, which is not like 0/1 or ./. Correct or remove the record.",
                sample + 1,
                quoted(call)
            ));
        }
        records.add_copy(
            sample,
            allele.iter().fold(0, |number, digit| 10 * number + usize::from(digit - b'0')),
            n_alleles,
        )?;
    }
    Ok(())
}
