//! Cross-validates K = 1 to LARGEST on PLINK files: `sweep_bed FILE.bed LARGEST`.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use admixk_core::{Folds, Job, Monitor, Role, Sweep, bed, linkage_blocks, thread_pool};

const FOLDS: usize = 5;
const SEED: u64 = 1;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn lines(path: &Path) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect())
}

/// Each locus's contig, numbered in order of appearance, and its position.
fn places(bim: &Path) -> Result<(Vec<u32>, Vec<i64>)> {
    let mut numbers = HashMap::new();
    let place = |line: &String| {
        let columns: Vec<&str> = line.split_whitespace().collect();
        let position = columns.get(3).and_then(|text| text.parse::<i64>().ok());
        let position = position.ok_or_else(|| format!("{}: no position in {line:?}", bim.display()))?;
        let next = numbers.len() as u32;
        Ok((*numbers.entry(columns[0].to_owned()).or_insert(next), position))
    };
    lines(bim)?.iter().map(place).collect()
}

fn sweep(path: &Path, largest: usize) -> Result<()> {
    let n_individuals = lines(&path.with_extension("fam"))?.len();
    let (contigs, positions) = places(&path.with_extension("bim"))?;
    let genotypes = bed::read(path, n_individuals, positions.len())?;
    let folds = Folds::deal(n_individuals, &linkage_blocks(&contigs, &positions, FOLDS), FOLDS, SEED)?;

    let roles = || [Role::Start(0)].into_iter().chain((0..FOLDS).map(Role::Fold));
    let jobs: Vec<Job> = (1..=largest).flat_map(|k| roles().map(move |role| Job::new(k, role))).collect();
    let monitor = Monitor::default();
    let runs = thread_pool(None)?.install(|| Sweep::new(&genotypes, Some(&folds), &monitor).run(&jobs))?;

    println!("k\tlog_likelihood\tcv_error");
    for (k, runs) in (1..).zip(runs.chunks(1 + FOLDS)) {
        let hidden = runs.iter().filter_map(|run| run.hidden);
        let losses = hidden.map(|score| -score.log_likelihood / score.calls.genotypes as f64);
        println!("{k}\t{:.4}\t{:.8}", runs[0].fitted.log_likelihood, losses.sum::<f64>() / FOLDS as f64);
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match (&arguments[..], arguments.last().map(|text| text.parse())) {
        ([path, _], Some(Ok(largest))) => sweep(Path::new(path), largest),
        _ => Err("usage: sweep_bed FILE.bed LARGEST_K".into()),
    };
    outcome.inspect_err(|error| eprintln!("Error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
