//! The crate's public path, without Python.

use std::collections::BTreeMap;
use std::sync::Mutex;

use admixk_core::{
    Error, Folds, Genotypes, GenotypesBuilder, Job, Method, Monitor, Result, Role, Run, Settings, Sweep, bed,
    linkage_blocks, thread_pool,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const N: usize = 41;
const LOCI: usize = 700;

/// Two populations. With `mixed`, every seventh locus has three alleles and ploidies from 0 to 4.
/// Calls where `scrambled(individual, locus)` are replaced, and all others stay the same.
fn simulate(mixed: bool, scrambled: impl Fn(usize, usize) -> bool) -> Genotypes {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut builder = GenotypesBuilder::new(N).unwrap();
    for locus in 0..LOCI {
        let alleles = if mixed && locus % 7 == 0 { 3 } else { 2 };
        let p = [random.random_range(0.1..0.9), random.random_range(0.1..0.9)];
        let mut counts = vec![0; alleles * N];
        for i in 0..N {
            for _ in 0..if alleles == 2 { 2 } else { i % 5 } {
                let allele = if random.random_bool(p[i % 2]) { random.random_range(1..alleles) } else { 0 };
                counts[if scrambled(i, locus) { i } else { allele * N + i }] += 1;
            }
        }
        builder.push_counts(&counts);
    }
    builder.finish()
}

fn folds() -> Folds {
    Folds::deal(N, &linkage_blocks(&[0; LOCI], &[0; LOCI], 3), 3, 1).unwrap()
}

fn run(
    genotypes: &Genotypes,
    jobs: &[(usize, Role)],
    settings: &Settings,
    threads: usize,
) -> Result<Vec<Run>> {
    let jobs: Vec<Job> = jobs.iter().map(|&(k, role)| Job::new(k, role)).collect();
    let (folds, monitor) = (folds(), Monitor::default());
    let sweep = Sweep { settings: *settings, ..Sweep::new(genotypes, Some(&folds), &monitor) };
    thread_pool(Some(threads))?.install(|| sweep.run(&jobs))
}

fn both_methods() -> [Settings; 2] {
    [Settings::default(), Settings { method: Method::Em, iterations: Some(20), ..Settings::default() }]
}

#[test]
fn hidden_calls_leave_their_fold_bit_identical() {
    let folds = folds();
    let (original, changed) = (simulate(true, |_, _| false), simulate(true, |i, l| folds.hides(1, i, l)));
    for settings in both_methods() {
        let jobs = [(3, Role::Fold(1)), (3, Role::Fold(0))];
        let (a, b) =
            (run(&original, &jobs, &settings, 2).unwrap(), run(&changed, &jobs, &settings, 2).unwrap());
        assert_eq!((&a[0].estimate, a[0].fitted), (&b[0].estimate, b[0].fitted));
        assert_ne!(a[0].hidden, b[0].hidden);
        assert_ne!(a[1].estimate, b[1].estimate);
    }
}

#[test]
fn hidden_calls_of_high_ploidy_leave_their_fold_bit_identical() {
    let folds = folds();
    // The hidden calls are 6 + 6 copies or 12 + 0, which differ in their number of binary digits.
    let [even, uneven] = [6, 12].map(|first| {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
        let mut builder = GenotypesBuilder::new(N).unwrap();
        for locus in 0..LOCI {
            let mut counts = vec![0; 2 * N];
            for i in 0..N {
                if folds.hides(1, i, locus) {
                    (counts[i], counts[N + i]) = (first, 12 - first);
                } else {
                    (0..i % 4).for_each(|_| counts[random.random_range(0..2) * N + i] += 1);
                }
            }
            builder.push_counts(&counts);
        }
        builder.finish()
    });
    for settings in both_methods() {
        let [a, b] = [(&even, 1), (&uneven, 3)].map(|(genotypes, threads)| {
            run(genotypes, &[(3, Role::Fold(1))], &settings, threads).unwrap().remove(0)
        });
        assert_eq!((&a.estimate, a.fitted), (&b.estimate, b.fitted));
        assert_ne!(a.hidden, b.hidden);
    }
}

#[test]
fn runs_depend_on_neither_threads_nor_other_jobs() {
    let genotypes = simulate(true, |_, _| false);
    let jobs = [(3, Role::Start(1)), (2, Role::Start(0)), (4, Role::Fold(2)), (13, Role::Start(0))];
    for settings in both_methods() {
        let together = run(&genotypes, &jobs, &settings, 1).unwrap();
        assert_eq!(together, run(&genotypes, &jobs, &settings, 2).unwrap());
        assert_eq!(together, run(&genotypes, &jobs, &settings, 7).unwrap());
        assert_eq!(together[..1], run(&genotypes, &jobs[..1], &settings, 7).unwrap());
    }
}

#[test]
fn newton_reaches_what_em_crawls_to() {
    let genotypes = simulate(true, |_, _| false);
    let em = Settings { method: Method::Em, iterations: Some(4000), ..Settings::default() };
    let [newton, em] =
        [Settings::default(), em].map(|s| run(&genotypes, &[(2, Role::Start(0))], &s, 2).unwrap().remove(0));
    assert!(newton.converged && newton.iterations < 60);
    assert!((newton.fitted.log_likelihood - em.fitted.log_likelihood).abs() < 0.05);
}

#[test]
fn impossible_jobs_and_cancellation_are_errors() {
    let genotypes = simulate(false, |_, _| false);
    for job in [(0, Role::Start(0)), (N + 1, Role::Start(0)), (2, Role::Fold(3))] {
        assert!(matches!(run(&genotypes, &[job], &Settings::default(), 1), Err(Error::Invalid(_))));
    }
    let monitor = Monitor::default();
    monitor.cancel();
    let result = Sweep::new(&genotypes, None, &monitor).run(&[Job::new(2, Role::Start(0))]);
    assert!(matches!(result, Err(Error::Cancelled)));
}

#[test]
fn a_bed_file_round_trips() {
    let (folder, monitor) = (tempfile::tempdir().unwrap(), Monitor::default());
    let (path, genotypes) = (folder.path().join("x.bed"), simulate(false, |_, _| false));
    bed::write(&path, &genotypes).unwrap();
    let back = bed::read_calls(&path, N, LOCI).unwrap();
    assert_eq!(back.checksum(&monitor).unwrap(), genotypes.checksum(&monitor).unwrap());
    assert!(matches!(bed::read_calls(&path, N, LOCI + 1), Err(Error::Format { .. })));
}

#[test]
fn axes_found_beforehand_give_the_same_runs() {
    let (genotypes, folds, monitor) = (simulate(true, |_, _| false), folds(), Monitor::default());
    let jobs = [Job::new(3, Role::Start(1)), Job::new(11, Role::Fold(2))];
    let (sweep, axes) = (Sweep::new(&genotypes, Some(&folds), &monitor), Mutex::new(BTreeMap::new()));
    let keep = |index: usize, found| drop(axes.lock().unwrap().insert(jobs[index].axes().unwrap(), found));
    sweep.find_axes(&jobs, &keep).unwrap();
    let mut informed = Sweep { axes: axes.into_inner().unwrap(), at_once: 1, ..sweep };
    assert_eq!(informed.run(&jobs).unwrap(), sweep.run(&jobs).unwrap());
    informed.axes.values_mut().for_each(|axes| axes.scores.swap_columns(0, 5));
    assert_ne!(informed.run(&jobs).unwrap(), sweep.run(&jobs).unwrap());
}

#[test]
fn packed_genotypes_round_trip_and_damage_is_an_error() {
    let (monitor, mut bytes) = (Monitor::default(), Vec::new());
    let genotypes = simulate(true, |_, _| false).select_loci(&[14, 3, 3, 0, 699]).unwrap();
    genotypes.pack(&mut bytes).unwrap();
    let back = Genotypes::unpack(bytes.clone()).unwrap();
    assert_eq!(back.checksum(&monitor).unwrap(), genotypes.checksum(&monitor).unwrap());
    assert!((0..bytes.len()).all(|end| Genotypes::unpack(bytes[..end].to_vec()).is_err()));
    for number in 0..7 {
        let mut damaged = bytes.clone();
        damaged[8 * number..][..8].fill(0xff);
        assert!(Genotypes::unpack(damaged).is_err());
    }
}
