//! PLINK's `.bed`, with its `.bim` and `.fam`. A large `.bed` is read through a memory map.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::data::genotypes::{Backing, code_at};
use crate::data::watched::WatchedFile;
use crate::data::{Genotypes, Site, Sites};
use crate::{Error, Result};

const MAGIC: [u8; 2] = [0x6c, 0x1b];
const LOCUS_MAJOR: u8 = 1;
const HEADER_BYTES: usize = 3;

/// The content of a `.bed`, a `.bim` and a `.fam`.
pub struct Plink {
    /// The lines of the `.fam`.
    pub individuals: Vec<Individual>,
    /// The lines of the `.bim`. Those with a negative position, which PLINK would leave out, are among them.
    pub sites: Sites,
    /// The calls. The second allele of each locus is the one in the `.bim`'s last column.
    pub genotypes: Genotypes,
}

/// A line of a `.fam`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Individual {
    /// PLINK's FID, which often names the population.
    pub family: String,
    /// PLINK's IID.
    pub id: String,
}

/// Reads the three files that have this `prefix`, which may also be the path of the `.bed`.
///
/// The `.bim` and `.fam` must be as PLINK writes them: no header, and spaces or tabs between the columns.
/// If the `.bed` is then written to, [`Genotypes::check_unchanged`] says so.
pub fn read(prefix: impl AsRef<Path>) -> Result<Plink> {
    let prefix = prefix.as_ref();
    // A prefix may have dots of its own, as in `panel.v2`.
    let is_bed = prefix.extension().is_some_and(|extension| extension == "bed");
    let bed: PathBuf = if is_bed { prefix.into() } else { prefix.with_added_extension("bed") };
    let individuals = read_fam(&bed.with_extension("fam"))?;
    let sites = read_bim(&bed.with_extension("bim"))?;
    let genotypes = read_calls(&bed, individuals.len(), sites.len())?;
    Ok(Plink { individuals, sites, genotypes })
}

fn read_fam(path: &Path) -> Result<Vec<Individual>> {
    let mut individuals = Vec::new();
    for_each_row(path, |cells| {
        let &[family, id, _father, _mother, _sex, ..] = cells else {
            return Err("a line needs a family, an id, a father, a mother and a sex.".into());
        };
        individuals.push(Individual { family: family.into(), id: id.into() });
        Ok(())
    })?;
    Ok(individuals)
}

fn read_bim(path: &Path) -> Result<Sites> {
    let mut sites = Sites::default();
    for_each_row(path, |cells| {
        // The centimorgans may be absent.
        let (&[contig, id, _, position, first, second] | &[contig, id, position, first, second]) = cells
        else {
            return Err("a line needs a contig, an id, centimorgans, a position and two alleles.".into());
        };
        let position =
            position.parse().map_err(|_| format!("the position {position:?} is not a whole number."))?;
        sites.push(&Site { contig, position, id, filter: "", alleles: vec![first, second] });
        Ok(())
    })?;
    Ok(sites)
}

/// Gives `take` the cells of each line that is not blank, and adds the place to any fault that it finds.
fn for_each_row(path: &Path, mut take: impl FnMut(&[&str]) -> std::result::Result<(), String>) -> Result<()> {
    let file = File::open(path).map_err(Error::io(path))?;
    for (number, line) in (1..).zip(BufReader::new(file).lines()) {
        let line = line.map_err(Error::io(path))?;
        let cells: Vec<&str> = line.split_ascii_whitespace().collect();
        if !cells.is_empty() {
            take(&cells).map_err(|fault| Error::line(path, number, fault))?;
        }
    }
    Ok(())
}

/// Opens only the `.bed`, for a caller that already knows how many individuals and loci it has.
pub fn read_calls(path: &Path, n_individuals: usize, n_loci: usize) -> Result<Genotypes> {
    let file = WatchedFile::open(path).map_err(Error::io(path))?;
    let bytes = file.bytes();
    let checked = check(&bytes, n_individuals, n_loci).map_err(|message| Error::format(path, message));
    file.check().and(checked)?;
    let backing = Backing::Bed(Arc::new(file), n_loci);
    Ok(Genotypes::from_snp_rows(
        bytes,
        (HEADER_BYTES, n_individuals.div_ceil(4)),
        n_individuals,
        n_loci,
        backing,
    ))
}

/// Writes diploid SNPs as a `.bed` file.
pub fn write(path: &Path, genotypes: &Genotypes) -> Result<()> {
    if let Some(locus) = (0..genotypes.n_loci()).find(|&locus| !genotypes.is_diploid_snp(locus)) {
        let message =
            format!("a .bed file holds only diploid biallelic loci, and locus {} is not one", locus + 1);
        return Err(Error::format(path, message));
    }
    let rows = (0..genotypes.n_loci()).filter_map(|locus| genotypes.snp_codes(locus));
    let mut file = BufWriter::new(File::create(path).map_err(Error::io(path))?);
    let mut parts = [MAGIC[..].into(), [LOCUS_MAJOR][..].into()].into_iter().chain(rows);
    parts.try_for_each(|part| file.write_all(&part)).and_then(|()| file.flush()).map_err(Error::io(path))
}

fn check(bytes: &[u8], n_individuals: usize, n_loci: usize) -> std::result::Result<(), String> {
    if bytes.len() < HEADER_BYTES || bytes[..2] != MAGIC {
        return Err("not a PLINK .bed file: it does not begin with the bytes 6c 1b 01. \
                    Write it again with `plink --make-bed`."
            .into());
    }
    if bytes[2] != LOCUS_MAJOR {
        return Err("this .bed file is in PLINK's old individual-major layout. \
                    Convert it with `plink --make-bed`."
            .into());
    }
    if n_individuals == 0 {
        return Err("its .fam file lists no individuals.".into());
    }
    let body = &bytes[HEADER_BYTES..];
    let stride = n_individuals.div_ceil(4);
    if Some(body.len()) != stride.checked_mul(n_loci) {
        return Err(format!(
            "it has {} bytes, but the {n_individuals} individuals in the .fam and the {n_loci} loci \
             in the .bim need {}. The .bed is truncated, or the .fam or .bim belongs to other data: \
             copy the three files again, or write them together with `plink --make-bed`.",
            bytes.len(),
            HEADER_BYTES as u128 + stride as u128 * n_loci as u128,
        ));
    }
    // Up to three lines can be lost from a .fam without changing the size. Writers fill the
    // spare bits of a row with a constant, so calls that vary there belong to someone unlisted.
    let used_bits = 2 * (n_individuals % 4);
    let mut spare = body.chunks(stride).take(4096).map(|row| row[stride - 1] >> used_bits);
    if used_bits > 0 && spare.next().is_some_and(|first| spare.any(|bits| bits != first)) {
        return Err(format!(
            "it holds calls for more individuals than the {n_individuals} in the .fam. \
             Restore the .fam file that was written with it."
        ));
    }
    // Likewise, a line too many makes an individual of those spare bits, which are zeros.
    let is_blank = |individual: usize| body.chunks(stride).all(|row| code_at(row, individual) == 0);
    let last = n_individuals - 1;
    if n_loci >= 100 && !last.is_multiple_of(4) && is_blank(last) && !is_blank(0) {
        return Err(format!(
            "it holds calls for fewer individuals than the {n_individuals} in the .fam: the last one \
             would be homozygous for the first allele everywhere. Restore the .fam file that was \
             written with it."
        ));
    }
    Ok(())
}
