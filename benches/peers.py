"""The programs that admixk is timed against, each in a virtual environment of its own."""

import json
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import ROOT, WORK, Process, run

REQUIREMENTS = {
    "fastmixture2": "fastmixture2==2.0.4",
    "adamixture": "adamixture==1.8.8",
    # The last release of admixk.
    "released": f"git+{ROOT.as_uri()}@f1fca93",
}


def programs_of(name: str, program: str) -> Path:
    """The folder of programs in a peer's environment, which is made if it lacks `program`."""
    programs = WORK / name / "bin"
    if not (programs / program).exists():
        run(sys.executable, "-m", "venv", programs.parent, threads=1)
        run(programs / "pip", "install", REQUIREMENTS[name], threads=1)
    return programs


def released() -> Path:
    return programs_of("released", "admixk")


@dataclass
class Peer:
    """Runs of the peers. With `reuse`, one that has finished before is not made again."""

    threads: int
    reuse: bool

    def fastmixture(self, bed: Path, k: int, seed: int, *options: object) -> tuple[Process, Path]:
        """The process, and the path of its Q file."""
        prefix = f"peer_{bed.stem}_{self.threads}{'_cv' if options else ''}"
        arguments = "--bfile", bed.with_suffix(""), "--K", k, "--seed", seed, "--out", prefix
        q_file = WORK / f"{prefix}.K{k}.s{seed}.Q"
        return self._run("fastmixture2", q_file, *arguments, "--threads", self.threads, *options), q_file

    def fastmixture_on_beagle(self, beagle: Path, k: int, seed: int) -> tuple[Process, Path]:
        prefix = f"peer_{beagle.name.partition('.')[0]}_{self.threads}"
        arguments = "--beagle", beagle, "--K", k, "--seed", seed, "--out", prefix, "--threads", self.threads
        q_file = WORK / f"{prefix}.K{k}.s{seed}.Q"
        return self._run("fastmixture2", q_file, *arguments), q_file

    def adamixture(self, bed: Path, k: int, seed: int) -> tuple[Process, Path]:
        name = f"adam_{bed.stem}_{self.threads}_s{seed}"
        arguments = "-k", k, "--data_path", bed, "--save_dir", WORK, "--name", name, "--seed", seed
        q_file = WORK / f"{name}.{k}.Q"
        return self._run("adamixture", q_file, *arguments, "-t", self.threads, "--chrom_mode", "all"), q_file

    def sweep(self, bed: Path, ks: range) -> tuple[float, int]:
        """fastmixture2's seconds for all K with five leak-free folds, and the K with the least error."""
        runs = {k: self.fastmixture(bed, k, 1, "--cv", 5, "--exact-cv")[0] for k in ks}
        errors = {k: float(re.findall(r"error \(SD\): ([\d.]+)", run.output)[0]) for k, run in runs.items()}
        return sum(run.seconds for run in runs.values()), min(errors, key=errors.__getitem__)

    def _run(self, name: str, q_file: Path, *arguments: object) -> Process:
        record = q_file.with_suffix(".json")
        if not (self.reuse and record.exists()):
            process = run(programs_of(name, name) / name, *arguments, threads=self.threads)
            record.write_text(json.dumps(asdict(process)))
        return Process(**json.loads(record.read_text()))
