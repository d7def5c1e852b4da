//! VCF (plain, gzip or bgzip), BCF and Beagle's genotype likelihoods, streamed. Of a VCF, the sites are decoded,
//! and either GT with the depths and qualities that say whether a call stands, or the likelihoods.

mod arrays;
mod bcf;
mod beagle;
mod choice;
mod diploid;
mod evidence;
mod feed;
mod lines;
mod records;
mod source;
mod support;
mod triples;
mod vcf;

use std::io::Read;
use std::path::Path;

use crate::data::{Genotypes, Sites};
use crate::{Error, Monitor, Result};
pub use arrays::{Block, Field, Numbers, read_blocks};
pub use beagle::{Beagle, read_beagle};
pub use choice::Choice;
pub use evidence::Losses;
use records::Records;
use source::Source;
pub use support::{Effect, Limit, Limits, Tally};

/// Bytes that can be read only once. The first read must give enough of them to show the format.
pub type Pipe = Box<dyn Read + Send>;

/// Ten times the largest biobank. It keeps a damaged header from filling the memory.
const MAX_SAMPLES: usize = 5_000_000;

/// How to read a VCF or BCF file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The limits on depth and quality.
    pub limits: Limits,
    /// Whether to read genotype likelihoods rather than calls. By default the first records decide.
    pub likelihoods: Option<bool>,
    /// Whether the likelihoods are to stand beside calls that were read before. There is then a locus for each
    /// counted record, which is missing unless it has two alleles. A call is taken as certain where it is deep,
    /// imputed, or has no likelihoods that agree with it. Only such calls are held to a limit on quality. In a
    /// record without likelihoods, the calls and their depths give them.
    pub completes_calls: bool,
}

/// The content of a VCF or BCF file. No sample is left out, and no record but those in `losses`.
pub struct Variants {
    /// "VCF" or "BCF", with its compression.
    pub layout: String,
    /// The samples' names.
    pub samples: Vec<String>,
    /// Every record's site. One without ALT has "." for its second allele.
    pub sites: Sites,
    /// The calls, with the alleles in the same order. Or the likelihoods, of REF and the one true ALT.
    pub genotypes: Genotypes,
    /// Why it is the one or the other.
    pub choice: Choice,
    /// Whether the first records' calls miss some heterozygotes that their likelihoods or depths allow for.
    pub has_dropout: bool,
    /// What has no likelihoods. Those records are still in `sites`.
    pub losses: Losses,
    /// Records that have no GT field, whose calls are all missing.
    pub without_calls: usize,
    /// Records without ALT whose calls use allele 1 all the same.
    pub unnamed_alleles: usize,
    /// The calls that were read as missing for their depth or quality.
    pub tally: Tally,
    /// A hash of the records that have depths or qualities, to show whether a second reading saw the same.
    pub digest: u64,
}

/// Reads the calls of a VCF or BCF file, on the current rayon pool.
pub fn read(path: &Path, monitor: &Monitor) -> Result<Variants> {
    read_with(path, None, &Options { likelihoods: Some(false), ..Options::default() }, monitor)
}

/// The same with options. Given a `pipe`, that is read, and `path` only names it.
pub fn read_with(path: &Path, pipe: Option<Pipe>, options: &Options, monitor: &Monitor) -> Result<Variants> {
    let mut source = Source::open(path, pipe, monitor)?;
    let is_bcf = source.starts_with(b"BCF").map_err(|fault| Error::line(path, 1, fault))?;
    let read = if is_bcf { bcf::read } else { vcf::read };
    let found = read(path, &mut source, options, monitor);
    // A wait that was cancelled looks like a fault in the data.
    monitor.check()?;
    let (samples, records) = found?;
    let layout = format!("{}{}", if is_bcf { "BCF" } else { "VCF" }, source.compression);
    Variants::of(records, samples, layout)
}

impl Variants {
    fn of(mut records: Records, samples: Vec<String>, layout: String) -> Result<Self> {
        records.end_trial();
        let (genotypes, losses) = records.take_genotypes()?;
        Ok(Self {
            layout,
            samples,
            genotypes,
            choice: records.choice,
            has_dropout: records.has_dropout,
            losses,
            sites: records.sites,
            without_calls: records.without_calls,
            unnamed_alleles: records.unnamed_alleles,
            tally: records.tally,
            digest: records.digest,
        })
    }
}

/// The sample names in the `#CHROM` line.
fn sample_names(line: &[u8]) -> std::result::Result<Vec<String>, String> {
    if memchr::memchr_iter(b'\t', line).count() > 8 + MAX_SAMPLES {
        return Err(format!("there are more samples than the limit of {MAX_SAMPLES}. Is this a VCF file?"));
    }
    let line = std::str::from_utf8(line)
        .map_err(|_| "the sample names are not UTF-8 text. Save the file as UTF-8.")?;
    let fields: Vec<&str> = line.trim_end().split('\t').map(|field| field.trim().trim_matches('"')).collect();
    if fields.len() < 8 {
        return Err("the #CHROM line needs at least 8 columns, with tabs between them.".into());
    }
    if fields.len() < 10 {
        return Err("there are no samples, only sites. Use the VCF that has the genotype columns.".into());
    }
    Ok(fields[9..].iter().map(|&name| name.into()).collect())
}
