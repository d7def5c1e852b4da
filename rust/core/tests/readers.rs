//! Reading files, without Python.

use std::fs;
use std::io::Cursor;
use std::path::Path;

use admixk_core::variants::{self, Options, Variants};
use admixk_core::{Error, GenotypesBuilder, Monitor, Result, Site, bed};

#[test]
fn plink_files_are_read_by_their_prefix() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let mut builder = GenotypesBuilder::new(2).unwrap();
    builder.push_dosages([0, 1]);
    builder.push_dosages([2, 1]);
    bed::write(&file("panel.v2.bed"), &builder.finish()).unwrap();
    fs::write(file("panel.v2.fam"), "north ann 0 0 2 -9\r\nsouth bo 0 0 1 -9\r\n\r\n").unwrap();
    fs::write(file("panel.v2.bim"), "1\trs1\t0\t100\tA\tG\nX rs2  7 C TT\n").unwrap();
    for name in ["panel.v2", "panel.v2.bed"] {
        let read = bed::read(file(name)).unwrap();
        assert_eq!(read.individuals[1], bed::Individual { family: "south".into(), id: "bo".into() });
        let last = Site { contig: "X", position: 7, id: "rs2", filter: "", alleles: vec!["C", "TT"] };
        let sites: Vec<Site> = read.sites.iter().collect();
        assert_eq!((sites[0].position, &sites[1]), (100, &last));
        assert_eq!((read.genotypes.n_individuals(), read.genotypes.n_loci()), (2, 2));
    }

    let read_with_bim = |text: &str| {
        fs::write(file("panel.v2.bim"), text).unwrap();
        bed::read(file("panel.v2"))
    };
    assert!(matches!(read_with_bim("1 a 0 1 A G\n1 b 0 far A G\n"), Err(Error::Line { line: 2, .. })));
    assert!(matches!(read_with_bim("1 a 0 1 A G\n"), Err(Error::Format { .. })));
    assert!(matches!(bed::read(file("absent")), Err(Error::Io { .. })));
}

/// One sample's records, written with spaces for tabs.
fn read_vcf(records: &str, likelihoods: bool) -> Result<Variants> {
    let text = format!("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT ann\n{records}").replace(' ', "\t");
    let options = Options { likelihoods: Some(likelihoods), ..Options::default() };
    variants::read_with(Path::new("x.vcf"), Some(Box::new(Cursor::new(text))), &options, &Monitor::default())
}

#[test]
fn a_vcf_gives_typed_sites() {
    let read = read_vcf("2L 5 rs1 A C,GT . q10 . GT 1/2\n3R 9 . T . . PASS . GT 0/0\n", false).unwrap();
    let expected = [
        Site { contig: "2L", position: 5, id: "rs1", filter: "q10", alleles: vec!["A", "C", "GT"] },
        Site { contig: "3R", position: 9, id: ".", filter: "PASS", alleles: vec!["T", "."] },
    ];
    assert_eq!(read.sites.iter().collect::<Vec<_>>(), expected);
}

#[test]
fn unusable_likelihoods_differ_from_a_malformed_record() {
    let triploid = "1 5 . A C . . . GT:PL 0/0/1:9,0,9,30\n";
    let Err(Error::UnusableLikelihoods(cause)) = read_vcf(triploid, true) else { panic!("they were read") };
    assert!(matches!(*cause, Error::Line { line: 2, .. }));
    assert!(read_vcf(triploid, false).is_ok());
    assert!(matches!(read_vcf("1 far . A C . . . GT:PL 0/1:9,0,9\n", true), Err(Error::Line { .. })));
}

#[test]
fn beagle_markers_are_placed_by_their_names() {
    let text = "scaffold_3_70 A C 1 0 0\nrs5 G T 0 1 0\n";
    let pipe = Box::new(Cursor::new(text));
    let read = variants::read_beagle(Path::new("x.beagle"), Some(pipe), &Monitor::default()).unwrap();
    let places: Vec<_> = read.sites.iter().map(|site| (site.contig, site.position)).collect();
    assert_eq!(places, [("scaffold_3", 70), ("", 0)]);
}
