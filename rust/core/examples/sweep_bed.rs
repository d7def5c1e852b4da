//! Cross-validates K = 1 to LARGEST on PLINK files: `sweep_bed PREFIX LARGEST`.

use std::error::Error;
use std::process::ExitCode;

use admixk_core::{Folds, Job, Monitor, Role, Sweep, bed, thread_pool};

const FOLDS: usize = 5;
const SEED: u64 = 1;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn sweep(prefix: &str, largest: usize) -> Result<()> {
    let bed::Plink { individuals, sites, genotypes } = bed::read(prefix)?;
    let folds = Folds::deal(individuals.len(), &sites.linkage_blocks(FOLDS), FOLDS, SEED)?;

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
        ([prefix, _], Some(Ok(largest))) => sweep(prefix, largest),
        _ => Err("usage: sweep_bed PREFIX LARGEST_K".into()),
    };
    outcome.inspect_err(|error| eprintln!("Error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
