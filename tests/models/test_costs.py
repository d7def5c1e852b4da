import logging
import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import admixk
from admixk import AdmixkError, _core
from admixk.models import costs
from admixk.models.runs import Job
from admixk.work import memory, runner
from admixk.work.memory import Shape

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")


def list_plink(folder, n, n_loci):
    (folder / "big.fam").write_text("".join(f"f i{i} 0 0 0 -9\n" for i in range(n)))
    (folder / "big.bim").write_text("".join(f"1 s{i} 0 {i + 1} A C\n" for i in range(n_loci)))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("files", "free"),
    [
        (  # Version 2, with the limit on the job and none on its step.
            {
                "self": "0::/slurm/job_7/step_0",
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/job_7/step_0/memory.current": 10,
                "slurm/job_7/memory.max": 1000,
                "slurm/job_7/memory.current": 900,
                "slurm/job_7/memory.stat": "anon 300\nfile 600\ninactive_file 400\nactive_file 100",
            },
            [600],
        ),
        (  # Version 1, in a container that sees its own group as the root.
            {
                "self": "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/",
                "memory/memory.limit_in_bytes": 2000,
                "memory/memory.usage_in_bytes": 500,
                "memory/memory.stat": "inactive_file 7\ntotal_inactive_file 50",
            },
            [1550],
        ),
        ({}, []),
    ],
)
def test_control_groups_are_read_without_their_page_cache(tmp_path, files, free):
    write(tmp_path, files)
    assert list(memory.free_in_cgroups(tmp_path / "self", tmp_path)) == free


@pytest.mark.parametrize("variables", [{"MEM_PER_NODE": "30"}, {"MEM_PER_CPU": "10", "CPUS_ON_NODE": "3"}])
def test_a_job_that_cannot_fit_is_refused_before_anything_is_written(
    bed, cli, tmp_path, monkeypatch, variables
):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    status, _, err = cli("sweep", bed, "-o", tmp_path / "out")
    assert status == 1 and re.search(
        r"needs about .*B of memory, and the SLURM job allows 31.5 MB.*smaller K", err
    )
    assert not (tmp_path / "out").exists()
    assert cli("fit", bed, "-k", 2, "--memory", 50)[0] == 0


@linux
def test_the_refusal_of_a_huge_file_makes_no_pass_over_it(tmp_path, cli, monkeypatch):
    n, n_loci = 100_000, 100_000
    with (tmp_path / "big.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01" + b"\xff" * (n // 4))
        bed.truncate(3 + n // 4 * n_loci)
    list_plink(tmp_path, n, n_loci)
    for module in ("models.fit", "workflows.sweep"):
        monkeypatch.setattr(f"admixk.{module}.find_called", pytest.fail)
    assert "Fitting 100,000 individuals" in cli("sweep", tmp_path / "big.bed", "-k", 128, "--memory", 4)[2]


def test_fit_and_sweep_take_a_limit(small):
    for work in (admixk.fit, admixk.sweep, admixk.sample):
        with pytest.raises(AdmixkError, match="the memory setting allows 10 MB"):
            work(small, 2, memory=0.01)


def test_the_judge_and_a_copy_of_the_fitted_calls_are_counted():
    load = costs.Workload(Shape(10_000, 4000, 4000), [Job(1, "start", 1)], "float32")
    plain, judged = load.memory(1, 1), replace(load, judges=True).memory(1, 1)
    assert plain < 8 * 8 * 1500**2 < judged - costs.LIBRARY_BYTES
    assert replace(load, copied_bytes=10**7).memory(1, 1) - plain >= 10**7


def test_fewer_runs_are_under_way_in_less_memory(monkeypatch):
    load = costs.Workload(Shape(400, 10**6, 10**6), [Job(8, "fold", n) for n in range(1, 21)], "float32")
    found = []
    for free in (1.4e9, 2e9, 50e9):
        monkeypatch.setattr(costs, "find_room", lambda _, free=free: memory.Room(0, free, "a test"))
        found.append(load.fit_to_memory(16, None))
        assert load.memory(16, found[-1]) <= free
    assert 1 <= found[0] < found[1] < found[2] == 16


@pytest.mark.parametrize("name", ["SLURM_CPUS_PER_TASK", "NSLOTS", "RAYON_NUM_THREADS"])
def test_a_scheduler_can_only_lower_the_cores(monkeypatch, name):
    usual = _core.available_cores()
    for value, expected in (("1", 1), ("100000", usual), ("0", usual), ("2(x3)", usual)):
        monkeypatch.setenv(name, value)
        assert _core.available_cores() == expected


def test_the_time_left_follows_the_effort_of_what_was_computed(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "admixk")
    clock = iter([0, 0, 10, 40, 100])
    monkeypatch.setattr(runner, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    steps = runner.Progress({"axes12": 1, "k1.start1": 50, "k2.start1": 3, "k3.start1": 20})
    steps.skip(["k1.start1"])
    steps.start()
    for name in ("axes12", "k2.start1", "k3.start1"):
        steps.finish(name)
    assert caplog.messages == [
        "1/3 runs, 0.0 s",
        "1/3 runs, 10 s, about 3.8 min left",
        "2/3 runs, 40 s, about 3.3 min left",
        "3/3 runs, 1.7 min",
    ]


def test_a_log_file_gets_the_cost_first_and_a_few_plain_lines(bed, cli, prompt_progress):
    lines = cli("sweep", bed, "-k", "1-8", "--no-diagnose")[2].split("\n")
    assert lines[1] == "Screening and judging the genotypes."
    assert re.match(r"This needs about [\d.]+ [MG]B of memory", lines[2])
    steps = [line for line in lines if "/80 runs" in line]
    assert 10 <= len(steps) <= 13 and "left" in steps[2] and steps[-1].startswith("80/80")
    assert all(line.isprintable() for line in lines)


@linux
def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    import pty

    bed = admixk.write_plink(admixk.simulate.discrete(200, 3000, 3), tmp_path / "x")[0]
    ours, theirs = pty.openpty()
    script = "import admixk.cli.terminal; admixk.cli.terminal.PROGRESS_DELAY_SECONDS = 0; admixk.cli.main()"
    command = [sys.executable, "-c", script, "sweep", bed, "-k", "2-6", "--starts", "1", "--no-diagnose"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", 0) as terminal, pytest.raises(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
    assert b"Fitting" in shown and b" left" in shown and b"/30 runs, " not in shown


@linux
def test_a_bed_larger_than_the_memory_allowed_is_filtered_and_fitted(tmp_path):
    n, n_loci = 40_000, 30_000
    block = np.random.default_rng(1).integers(0, 256, n // 4 * 1000, np.uint8).tobytes()
    with (tmp_path / "big.bed").open("wb") as bed:
        bed.writelines([b"\x6c\x1b\x01", *[block] * (n_loci // 1000)])
    list_plink(tmp_path, n, n_loci)
    script = """
import resource, psutil, admixk
from admixk.workflows.sweep import fit_only
admixk.sweep(admixk.simulate.discrete(), 2, threads=2)
most = psutil.Process().memory_info().data + 200_000_000
resource.setrlimit(resource.RLIMIT_DATA, (most, most))
g = admixk.qc(admixk.read("big.bed"), remove=["i7"], threads=2)
print(fit_only(g, 1, threads=2).fit(1).q.shape)
"""
    limited = os.environ | {"POLARS_MAX_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=limited, capture_output=True, text=True
    )
    (tmp_path / "big.bed").unlink()
    assert done.stdout == "(39999, 1)\n", done.stderr
