"""`admixk admixture`, which has ADMIXTURE's arguments and the lines of its log that scripts look for."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import admixk
from admixk.cli import display
from admixk.cli.flags import takes
from admixk.cli.terminal import progress_bar, show
from admixk.errors import AdmixkError
from admixk.notes import Note, warn
from admixk.workflows.admixture import fst, read_input, run


@takes()
def admixture(
    file: Path,
    k: int,
    /,
    *,
    cv: int = 0,
    threads: Annotated[int | None, Parameter(name="-j")] = None,
    seed: Annotated[str, Parameter(name=["--seed", "-s"])] = "43",
    bootstrap: Annotated[int, Parameter(name="-B")] = 0,
    supervised: bool = False,
    projects: Annotated[bool, Parameter(name="-P")] = False,
    haploid: str | None = None,
    method: Annotated[Literal["block", "em"], Parameter(name=["--method", "-m"])] = "block",
    acceleration: Annotated[str | None, Parameter(name=["--acceleration", "-a"])] = None,
    major: Annotated[float | None, Parameter(name="-C")] = None,
    minor: Annotated[float | None, Parameter(name="-c")] = None,
) -> dict[str, Any]:
    """Stand in for ADMIXTURE: take its arguments, write NAME.K.Q and NAME.K.P here, and print its log.

    Args:
        file: A .bed, .ped or .geno file.
        k: The number of clusters.
        cv: Cross-validate, in 5 folds or as in --cv=10.
        threads: By default, one per available core.
        seed: A number, or time.
        bootstrap: Write .Q_se and .Q_bias too, from 200 replicates or as in -B1000.
        supervised: Take known clusters from the .pop file beside the genotypes.
        projects: Hold the frequencies at those of NAME.K.P.in.
        haploid: "*" for everybody, or such as "male:23" for a file of that chromosome alone.
        method: Newton's method on blocks, or EM.
        acceleration: It has no effect, as it tunes only the speed of ADMIXTURE.
        major: Stop at a smaller gain in log-likelihood or, for a whole number, after so many iterations.
        minor: The same for folds and replicates. It has no effect, as they run until they converge.
    """
    started = time.monotonic()
    others = {"--cv": cv, "-B": bootstrap, "--supervised": supervised, "-m em": method == "em", "-C": major}
    if projects and (given := [name for name, value in others.items() if value]):
        raise AdmixkError(f"-P fits no frequencies, so it cannot honour {given[0]}. Leave that out.")
    if supervised and method == "em":
        raise AdmixkError("--supervised cannot honour -m em. Leave that out.")
    if not (seed == "time" or seed.isdecimal()):
        raise AdmixkError(f"-s (--seed) takes a whole number or time, not {seed!r}.")
    for name, value in (("-a", acceleration), ("-c", minor)):
        if value is not None:
            warn(Note("option_unused", f"{name} has no effect: it tunes only ADMIXTURE's own optimiser."))

    g = read_input(file, haploid, threads)
    # Runs that start in the same second still get different seeds.
    chosen_seed = time.time_ns() % 2**31 if seed == "time" else int(seed)
    settings: dict[str, Any] = {"seed": chosen_seed, "method": "em" if method == "em" else "newton"}
    if major is not None and major >= 1 and major.is_integer():
        settings["iterations"] = int(major)
    elif major is not None:
        # Our tolerance is a gain for each genotype.
        settings["tolerance"] = min(max(major / (g.n_individuals * g.n_loci), 1e-16), 1)
    if supervised:
        settings["supervised"] = file.with_suffix(".pop")
    with progress_bar():
        fit, cv_error = run(g, k, projects, bootstrap=bootstrap, folds=cv, threads=threads, **settings)

    ending = "Converged in" if fit.converged else "Stopped, unconverged, after"
    show(f"admixk {admixk.__version__}", f"K={k}", f"Random seed: {chosen_seed}")
    show(f"Size of G: {g.n_individuals}x{g.n_loci}", "Summary: ")
    show(f"{ending} {fit.iterations} iterations ({time.monotonic() - started:.3f} sec)")
    show(f"Loglikelihood: {fit.log_likelihood_admixture:.6f}")
    if k > 1:
        show("Fst divergences between estimated populations: ")
        show("\t" + "".join(f"Pop{cluster}\t" for cluster in range(k - 1)))
        for cluster, p in enumerate(fit.p):
            show(f"Pop{cluster}\t" + "".join(f"{fst(p, earlier):.3f}\t" for earlier in fit.p[:cluster]))
    if cv_error is not None:
        show(f"CV error (K={k}): {cv_error:.5f}")
    show("Writing output files.")
    facts = display.pick(fit, "k log_likelihood_admixture iterations converged labels")
    return facts | {"seed": chosen_seed, "cv_error_admixture": cv_error}
