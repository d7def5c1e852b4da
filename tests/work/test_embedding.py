import copy
import inspect
import logging
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import AdmixkError
from comparing import assert_same
from paths import ROOT

QUICK = {"k": [1, 2, 3], "starts": 2, "folds": 2}
METHODS = multiprocessing.get_all_start_methods()
forks = pytest.mark.skipif("fork" not in METHODS, reason="this system cannot fork")


def in_child(work, *arguments, method="fork"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(work, arguments).get(120)


def test_the_library_prints_nothing_and_changes_no_global_state(tmp_path):
    script = """
import logging, os, random, signal, threading, warnings, matplotlib, numpy, polars, admixk
def state():
    log = logging.getLogger("admixk")
    randoms = random.getstate(), numpy.random.get_state()[1].tolist()
    logs = log.level, [*log.handlers], logging.root.level, [*logging.root.handlers]
    others = os.getcwd(), dict(os.environ), signal.getsignal(2), threading.active_count(), numpy.geterr()
    return randoms, logs, others, dict.copy(matplotlib.rcParams), polars.Config.state()
before, g = state(), admixk.simulate.discrete(30, 100)
result = admixk.sweep(g, [1, 2], iterations=1, out="out", diagnose=True)
assert result.notes and state() == before
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_threads_get_the_results_and_reports_of_a_serial_run(small):
    import matplotlib

    def work(seed):
        result = admixk.sweep(small, seed=seed, **QUICK)
        return result, result.report()

    serial = [work(seed) for seed in range(4)]
    before = dict.copy(matplotlib.rcParams), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        for (ours, page), (theirs, expected) in zip(pool.map(work, range(4)), serial, strict=True):
            assert_same(ours, theirs)
            assert page == expected
    assert (dict.copy(matplotlib.rcParams), warnings.filters) == before


def test_genotypes_pickle_by_value(bed):
    mixed = admixk.simulate.discrete(9, 20, n_alleles=3, missing=0.2)
    originals = [mixed, admixk.qc(admixk.read(bed), min_maf=0.3)]
    pickles = [pickle.dumps(g) for g in originals]
    bed.unlink()
    for g, content in zip(originals, pickles, strict=True):
        for back in (pickle.loads(content), copy.deepcopy(g)):
            assert back.calls.checksum() == g.calls.checksum() and back.loci.equals(g.loci)


def test_every_result_pickles(small):
    result = admixk.sweep(small, diagnose=True, **QUICK)
    assert_same(pickle.loads(pickle.dumps(result)), result)
    others = [
        *(admixk.info(small), admixk.pca(small), admixk.project(small, result), admixk.Options()),
        *(admixk.sample(small, 2, sweeps=40), admixk.bootstrap(small, result.fit(2), 2), AdmixkError("no")),
        *(admixk.hierarchy(small, depth=1, **QUICK), admixk.plot.ancestry(result.ancestry(2))),
    ]
    assert [repr(pickle.loads(pickle.dumps(value))) for value in others] == list(map(repr, others))


def whole_analysis(path, out):
    g, seen = admixk.qc(admixk.read(path), min_maf=0.1), []
    options = QUICK | {"k": (k for k in (1, 2, 3)), "progress": lambda *counts: seen.append(counts)}
    result = admixk.sweep(g, out=out, **options)
    tables = result.ancestry(), result.clusters, result.fst, result.components, g.alleles, admixk.info(g).loci
    for figure in (admixk.plot.ancestry(tables[0]), admixk.plot.criteria(result.criteria)):
        figure.savefig(out / "figure.svg")
    counts = admixk.simulate.discrete().to_array()
    others = admixk.diagnose(g, admixk.load(out)).verdict, admixk.Admixture(2).fit(counts).score(counts), seen
    return result, tables, (*others, admixk.fit(admixk.Genotypes.from_array(counts), 2).log_likelihood)


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*METHODS}))
def test_a_child_process_gets_the_parents_results(bed, tmp_path, method):
    # The parent goes first, and so has started Polars' threads.
    expected = whole_analysis(bed, tmp_path / "parent")
    result, tables, others = in_child(whole_analysis, bed, tmp_path / "child", method=method)
    assert_same(result, expected[0])
    assert all(map(pl.DataFrame.equals, tables, expected[1])) and others == expected[2]


def troubles(g):
    messages, handler = [], logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    logging.getLogger("admixk").addHandler(handler)
    with pytest.raises(AdmixkError, match="K = 99"):
        admixk.fit(g, 99)
    with pytest.raises(ZeroDivisionError):
        admixk.sweep(g, progress=lambda finished, total: 1 / (finished < 3))
    with pytest.raises(AdmixkError, match="spawn"):
        admixk.sweep(g, executor=ThreadPoolExecutor())
    logging.getLogger("admixk").filters = [lambda record: 1 / 0]
    with pytest.raises(ZeroDivisionError):
        admixk.sweep(g, 2, iterations=1)
    logging.getLogger("admixk").filters = []
    nested = admixk.sweep(g, 2, iterations=1, init=lambda k, *_: (admixk.fit(g, k).q, np.full((k, 300), 0.5)))
    return messages, nested.notes


@forks
def test_errors_callbacks_and_the_log_reach_a_forked_caller(small):
    messages, notes = in_child(troubles, small)
    assert notes and messages == notes


@forks
def test_a_fork_can_use_and_return_what_it_inherited(small):
    def in_chunks(table):
        return pl.concat([table[:9], table[9:]])

    def work():
        class Enough(Exception):
            pass

        def stop(*_):
            raise Enough

        with pytest.raises(Enough):
            admixk.sweep(g, progress=stop)
        again = admixk.Genotypes.from_array(counts, samples=sheet)
        sender.send((g, result, samples, result.ancestry(2), again.individuals))

    counts, sheet = small.to_array(), in_chunks(small.individuals)
    g = replace(small, loci=in_chunks(small.loci))
    result = admixk.sweep(g, diagnose=True, criteria="dic", sweeps=40, bootstrap=2, **QUICK)
    samples, (receiver, sender) = admixk.sample(g, 2, sweeps=40), multiprocessing.Pipe()
    (child := multiprocessing.get_context("fork").Process(target=work)).start()
    try:
        assert receiver.poll(100)
        _, back, _, ancestry, individuals = receiver.recv()
    finally:
        child.kill()
    assert_same(back, result)
    assert ancestry.equals(result.ancestry(2)) and individuals.equals(sheet)


@forks
def test_a_fork_is_safe_if_only_the_child_imports_admixk():
    script = """
import multiprocessing, polars
polars.DataFrame({"a": [2, 1], "b": [1, 2]}).sort("a").filter(b=1)
def work():
    import admixk
    return admixk.sweep(admixk.simulate.discrete(), [1, 2, 3], starts=1).recommended_k
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work).get(60))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "2\n"


@forks
def test_a_forks_helper_obeys_ctrl_c_and_ends_with_it(tmp_path):
    # The script has no `__main__` guard, and Ctrl-C goes to its whole process group, as a terminal's does.
    script = """
import os, signal, psutil, admixk
g = admixk.simulate.discrete()
if os.fork():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.wait()
    raise SystemExit
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    admixk.sweep(g, progress=lambda *_: os.killpg(0, signal.SIGINT))
except KeyboardInterrupt:
    print(len(psutil.Process().children()), flush=True)
def die(*_):
    print(psutil.Process().children()[0].pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
admixk.sweep(g, progress=die)
"""
    path = tmp_path / "script.py"
    path.write_text(script)
    # The helper shares the script's standard output, so this returns only once the helper has ended too.
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, start_new_session=True)
    helpers_after_ctrl_c, second_helper = done.stdout.split()
    assert helpers_after_ctrl_c == "0" and second_helper.isdecimal()
    assert done.stderr == ""


def test_every_public_function_is_fork_safe():
    modules = admixk, admixk.simulate, admixk.plot
    functions = [getattr(module, name) for module in modules for name in module.__all__]
    bare = [f.__name__ for f in functions if inspect.isfunction(f) and not hasattr(f, "__wrapped__")]
    assert bare == ["colour", "save"]  # Neither uses Polars.
    assert all(pickle.loads(pickle.dumps(f)) is f for f in functions if inspect.isfunction(f))


def test_every_public_method_is_fork_safe_or_uses_no_polars():
    bare = set()
    for owner in filter(inspect.isclass, (getattr(admixk, name) for name in admixk.__all__)):
        for name, member in inspect.getmembers_static(owner):
            function = getattr(member, "fget", getattr(member, "__func__", member))
            if (
                inspect.isfunction(function)
                and not name.startswith("_")
                and not hasattr(function, "__wrapped__")
            ):
                bare.add(f"{owner.__name__}.{name}")
    # The estimator changes itself, so it is the functions that it calls which are passed on.
    assert {name for name in bare if not name.startswith("Admixture.")} == {
        *("Fit.fitted_q", "Fit.within_subset", "Options.parse"),
        *("Genotypes.n_frequencies", "Genotypes.n_individuals", "Genotypes.n_loci", "Genotypes.to_array"),
        *("Genotypes.notes", "Genotypes.noting", "Projection.k", "SweepResult.info"),
        *("SweepResult.fit", "SweepResult.notes", "SweepResult.recommended_k", "SweepResult.require_tables"),
        *("SweepResult.shown_model", "SweepResult.q_by_k", "SweepResult.style", "SweepResult.with_style"),
        *("SweepResult.diversity", "SweepResult.population_fst", "SweepResult.cluster_diversity"),
        *("Genotypes.has_likelihoods", "Genotypes.rows_of", "Genotypes.to_likelihoods"),
        *("Answer.current_grounds", "Answer.is_tentative", "Answer.default_range", "Answer.among"),
        *("SweepResult.tables_of", "SweepResult.has_pca"),
    }


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_the_rust_example_agrees_with_python(bed):
    command = ["cargo", "run", "--quiet", "--locked", "--example", "sweep_bed", "--", bed, "3"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    table = pl.read_csv(printed, separator="\t")
    expected = admixk.sweep(admixk.read(bed), [1, 2, 3], starts=1).criteria.select(table.columns)
    np.testing.assert_allclose(table.to_numpy(), expected.to_numpy(), rtol=1e-7)


def test_editors_see_the_names_that_are_imported_on_first_use():
    declared = {}
    exec((ROOT / "python/admixk/__init__.pyi").read_text("utf-8"), declared)
    assert declared.keys() - {"__builtins__", "__doc__"} == set(admixk.__all__) <= set(dir(admixk))
    for name in admixk.__all__:
        assert inspect.unwrap(getattr(admixk, name)) is inspect.unwrap(declared[name])


@forks
def test_a_child_is_known_as_forked_whatever_its_parent_had_imported():
    script = """
import os, admixk, polars
polars.Series(range(10**6)).to_frame("a").group_by("a").len()
if os.fork() == 0:
    print(admixk.info(admixk.simulate.discrete(10, 20)).loci.height, flush=True)
else:
    os.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert done.stdout == "20\n", done.stderr
