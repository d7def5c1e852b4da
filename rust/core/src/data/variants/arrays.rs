//! Records whose fields are already arrays, as in VCF Zarr. They are read by the same rules as a VCF's.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::records::{Records, Refusal};
use super::support::{Call, Fields, Sample, Sum, are_flat};
use super::{Options, Variants};
use crate::data::genotypes::{CODE_OF_DOSAGE, MISSING};
use crate::data::{Site, Sites};
use crate::{Error, Monitor, Result};

/// A thread takes about this many calls at a time, which is a millisecond's work.
const BATCH_CALLS: usize = 1 << 18;
/// VCF Zarr's integers for a missing value, and for the padding after a call's last value.
const ABSENT: i32 = -1;
const PADDING: i32 = -2;
/// The bits of the NaN that pads, and the one bit of it that a processor may set.
const PADDING_BITS: u32 = 0x7F80_0002;
const QUIET_BIT: u32 = 1 << 22;

/// Records x samples x values of a FORMAT field.
pub enum Numbers {
    /// Integers of one byte.
    Tiny(Vec<i8>),
    /// Of two bytes.
    Short(Vec<i16>),
    /// Of four bytes.
    Long(Vec<i32>),
    /// Floats.
    Real(Vec<f32>),
}

impl Numbers {
    /// NaN for a missing value, and nothing for padding.
    #[inline]
    fn get(&self, index: usize) -> Option<f64> {
        let whole = match self {
            Self::Tiny(values) => values[index].into(),
            Self::Short(values) => values[index].into(),
            Self::Long(values) => values[index],
            Self::Real(values) => {
                return (values[index].to_bits() & !QUIET_BIT != PADDING_BITS)
                    .then_some(values[index].into());
            }
        };
        (whole != PADDING).then_some(if whole == ABSENT { f64::NAN } else { whole.into() })
    }
}

/// A FORMAT field of a block's records.
pub struct Field {
    /// Such as GT or DP.
    pub key: String,
    /// There must be `width` for each record and sample.
    pub numbers: Numbers,
    /// At least one.
    pub width: usize,
}

/// Consecutive records.
pub struct Block {
    /// A site without ALT has only one allele.
    pub sites: Sites,
    /// Without GT, every call is missing.
    pub fields: Vec<Field>,
}

/// The number of a call in its block.
struct Cell(usize);

impl Cell {
    #[inline]
    fn values(&self, field: &Field) -> impl Iterator<Item = f64> {
        (self.0 * field.width..(self.0 + 1) * field.width).filter_map(|index| field.numbers.get(index))
    }
}

impl Sample<&Field> for Cell {
    #[inline]
    fn sum(&self, field: &Field) -> Sum {
        Sum::of(self.values(field))
    }

    fn numbers(&self, field: &Field, numbers: &mut Vec<f64>) {
        numbers.extend(self.values(field));
    }

    fn is_flat(&self, field: &Field) -> Option<bool> {
        are_flat(self.values(field))
    }

    fn call(&self, field: &Field) -> Call {
        Call::of(self.values(field).map(|allele| (allele >= 0.0).then_some(allele as u16)))
    }
}

/// Reads blocks until `next` has none left. It is told whether likelihoods are being read. `path` names them.
pub fn read_blocks(
    path: &Path,
    samples: Vec<String>,
    mut next: impl FnMut(bool) -> Result<Option<Block>>,
    options: &Options,
    monitor: &Monitor,
) -> Result<Variants> {
    let mut records = Records::new(samples.len(), options)?;
    while let Some(block) = next(records.reads_likelihoods())? {
        let sites: Vec<Site> = block.sites.iter().collect();
        let n_records = sites.len();
        let mut done = 0;
        while done < n_records {
            let end = records.left_in_trial().map_or(n_records, |left| n_records.min(done + left));
            block.read(&sites, done..end, &mut records, path, monitor)?;
            if records.left_in_trial() == Some(0) {
                records.end_trial();
            }
            done = end;
        }
    }
    Variants::of(records, samples, "VCF Zarr".into())
}

impl Block {
    fn read(
        &self,
        sites: &[Site],
        rows: Range<usize>,
        whole: &mut Records,
        path: &Path,
        monitor: &Monitor,
    ) -> Result<()> {
        let step = BATCH_CALLS.div_ceil(whole.n_samples());
        let before = whole.number - rows.start;
        let read_batch = |start: usize| {
            monitor.check()?;
            let (mut part, mut codes) = (whole.sibling(before + start), Vec::new());
            for (row, site) in (start..rows.end.min(start + step)).zip(&sites[start..]) {
                let located = |fault| Error::format(path, format!("record {}: {fault}", before + row + 1));
                self.push(row, site, &mut part, &mut codes).map_err(|refusal| refusal.placed(located))?;
            }
            Ok(part)
        };
        let parts: Vec<Result<_>> = rows.clone().into_par_iter().step_by(step).map(read_batch).collect();
        parts.into_iter().try_for_each(|part| part.map(|part| whole.append(part)))
    }

    fn push(
        &self,
        row: usize,
        site: &Site,
        records: &mut Records,
        codes: &mut Vec<u8>,
    ) -> std::result::Result<(), Refusal> {
        let alleles: Vec<_> = site.alleles.iter().map(|allele| allele.as_bytes()).collect();
        records.push_site(site.position, [site.contig, site.id, site.filter].map(str::as_bytes), &alleles)?;

        let cells = row * records.n_samples()..(row + 1) * records.n_samples();
        let samples = || cells.clone().map(Cell);
        let mut support = Fields::new();
        for field in &self.fields {
            // The arrays give every record every field. One that a record lacked is missing throughout.
            if field.key == "GT" || samples().any(|cell| cell.values(field).any(|value| !value.is_nan())) {
                support.add(field.key.as_bytes(), field);
            }
        }
        records.push_likelihoods(&alleles, &support, samples())?;
        if records.skip_calls() {
            return Ok(());
        }
        let needs_judging = records.has_limits() || !support.is_empty();
        if let Some(Field { numbers: Numbers::Tiny(copies), width: 2, .. }) = support.gt
            && alleles.len() <= 2
            && find_codes(&copies[2 * cells.start..2 * cells.end], codes)
        {
            if needs_judging {
                records.judge_codes(codes, &support, samples());
            }
            records.push_codes(codes);
            return Ok(());
        }
        records.begin_calls(alleles.len());
        if let Some(genotypes) = support.gt {
            for (sample, cell) in samples().enumerate() {
                for allele in cell.values(genotypes).filter(|&allele| allele >= 0.0) {
                    records.add_copy(sample, allele as usize, alleles.len())?;
                }
            }
            if needs_judging {
                records.judge_calls(&support, samples());
            }
        }
        records.without_calls += usize::from(support.gt.is_none());
        records.end_calls();
        Ok(())
    }
}

/// The codes of a diploid SNP. False if a call has one copy or a third allele.
fn find_codes(copies: &[i8], codes: &mut Vec<u8>) -> bool {
    let calls = copies.as_chunks::<2>().0;
    let [none, one, two] = CODE_OF_DOSAGE;
    let code = |a: i8, b: i8| {
        let called = if a != b {
            one
        } else if a == 0 {
            none
        } else {
            two
        };
        if a < 0 { MISSING } else { called }
    };
    codes.clear();
    codes.extend(calls.iter().map(|&[a, b]| code(a, b)));
    calls.iter().fold(true, |fits, &[a, b]| fits & ((a < 0) == (b < 0)) & (a.max(b) < 2))
}
