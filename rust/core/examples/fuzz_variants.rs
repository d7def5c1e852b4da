//! Reads damaged copies of small VCF, BCF or Beagle files for some seconds, and stops at a panic or a slow reading.
//!
//! `cargo run --example fuzz_variants -- SECONDS FILE...`
//!
//! Give uncompressed files too, as a checksum stops most damage to the others before it reaches a parser.

use std::io::Cursor;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use admixk_core::variants::{Limit, Limits, Options, read_beagle, read_with};
use admixk_core::{Genotypes, Monitor};
use xxhash_rust::xxh3::xxh3_64;

/// A small file takes under a millisecond, so even on a busy machine this is a hang.
const PATIENCE: Duration = Duration::from_secs(30);
/// What means something in VCF text, and BCF's type descriptors, missing values and largest lengths.
#[rustfmt::skip]
const TOKENS: &[&[u8]] = &[
    b"\t", b"\n", b"\r", b":", b",", b"/", b"|", b".", b"\"", b"#", b" ", b"0", b"1", b"2", b"-1", b"1e999", b"nan",
    b"999999", b"99999999999999999999", b"GT", b"DP", b"AD", b"GQ", b"PL", b"DS", b"#CHROM", b"IDX=", b"0/0", b"./.",
    b"GL", b"<*>", b"<NON_REF>", b"-inf", b"NA", b"marker", b"0.333333", b"0.000000", b"1e-320", b"0,0,0",
    b"\0", b"\x01", b"\x07", b"\x10", b"\x11", b"\x12", b"\x13", b"\x15", b"\x17", b"\x21", b"\x7f", b"\x80", b"\x81",
    b"\xf0", b"\xf1", b"\xf7", b"\xff", b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xf3\x13\xff\xff\xff\x7f",
];

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(1);
        xxh3_64(&self.0.to_le_bytes()) as usize % end
    }
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Random) {
    let at = random.below(bytes.len() + 1);
    let end = bytes.len().min(at + 1 + random.below(16));
    let token = TOKENS[random.below(TOKENS.len())];
    // Most changes keep the length, as BCF's lengths would stop any other at once.
    let (replaced, new) = match random.below(12) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..end, Vec::new()),
        2 => (at..at, token.to_vec()),
        3 => (at..at, bytes[at..end].repeat(1 + random.below(300))),
        4..8 => (at..end.min(at + 1), vec![random.below(256) as u8]),
        _ => (at..bytes.len().min(at + token.len()), token.to_vec()),
    };
    bytes.splice(replaced, new);
}

/// Whether the bytes could be read as VCF or BCF. If so, the parts of the result must agree.
fn is_read(bytes: Vec<u8>, options: &Options) -> bool {
    let pipe = Box::new(Cursor::new(bytes));
    let Ok(read) = read_with(Path::new("mutant"), Some(pipe), options, &Monitor::default()) else {
        return false;
    };
    let losses = [read.losses.multiallelic, read.losses.invariant, read.losses.without_likelihoods];
    assert_eq!(read.samples.len(), read.genotypes.n_individuals());
    assert_eq!(read.sites.len(), read.genotypes.n_loci() + losses.concat().len());
    if !read.genotypes.has_likelihoods() {
        for (locus, site) in read.sites.iter().enumerate() {
            assert_eq!(site.alleles.len(), read.genotypes.n_alleles(locus));
        }
    }
    check_triples(&read.genotypes);
    true
}

/// The same as a Beagle file.
fn is_read_as_beagle(bytes: Vec<u8>) -> bool {
    let pipe = Box::new(Cursor::new(bytes));
    let Ok(read) = read_beagle(Path::new("mutant"), Some(pipe), &Monitor::default()) else { return false };
    assert!(read.headings.is_empty() || read.headings.len() == 3 * read.genotypes.n_individuals());
    assert_eq!(read.sites.len(), read.genotypes.n_loci());
    assert!(read.sites.iter().all(|site| site.alleles.len() == 2));
    check_triples(&read.genotypes);
    true
}

fn check_triples(genotypes: &Genotypes) {
    for triple in (0..genotypes.n_loci()).filter_map(|locus| genotypes.triples(locus)).flatten() {
        assert!((triple.iter().sum::<f32>() - 1.0).abs() < 1e-5);
    }
}

fn draw_options(random: &mut Random) -> Options {
    let mut limits = Limits::default();
    if random.below(2) == 0 {
        limits.steps = vec![Limit::MinDepth(2.0), Limit::MaxDepth(30.0), Limit::MinQuality(10.0)];
    }
    let likelihoods = [None, Some(false), Some(true)][random.below(3)];
    Options { limits, likelihoods, completes_calls: likelihoods == Some(true) && random.below(2) == 0 }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let seconds = arguments.next().ok_or("give the seconds, and then the files")?.parse()?;
    let originals = arguments.map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    if originals.is_empty() {
        return Err("give at least one file".into());
    }
    let (mutants, inbox) = mpsc::channel::<(Vec<u8>, Options)>();
    let (outbox, outcomes) = mpsc::channel();
    std::thread::spawn(move || {
        for (bytes, options) in inbox {
            drop(outbox.send(catch_unwind(|| is_read(bytes.clone(), &options) || is_read_as_beagle(bytes))));
        }
    });
    let mut random = Random(SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64);
    let (start, mut n_tried, mut n_read) = (Instant::now(), 0, 0);
    while start.elapsed().as_secs() < seconds {
        let mut bytes = originals[random.below(originals.len())].clone();
        for _ in 0..=random.below(4) {
            mutate(&mut bytes, &mut random);
        }
        mutants.send((bytes.clone(), draw_options(&mut random)))?;
        let Ok(Ok(was_read)) = outcomes.recv_timeout(PATIENCE) else {
            std::fs::write("fuzz_failure", bytes)?;
            return Err("a panic or a hang. The input is saved as fuzz_failure".into());
        };
        n_tried += 1;
        n_read += usize::from(was_read);
    }
    println!("{n_tried} mutants: {n_read} were read, the rest were refused, and none panicked or hung.");
    Ok(())
}
