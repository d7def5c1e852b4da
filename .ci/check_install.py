"""Installs a wheel, an sdist or a git URL in a new environment, and sweeps: `check_install.py SOURCE`."""

import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory


def check(source: str, home: Path) -> None:
    venv.create(home / "venv", with_pip=True)
    programs = home / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program: str, *arguments: str, status: int = 0) -> str:
        done = subprocess.run(
            [programs / program, *arguments], cwd=home, env=clean, capture_output=True, text=True
        )
        if done.returncode != status:
            sys.exit(
                f"{program} {' '.join(arguments)} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
            )
        return done.stdout + done.stderr

    run("python", "-m", "pip", "install", "--no-compile", source)
    run("admixk", "simulate", "discrete", "-o", "x", "--individuals", "90", "--loci", "800", "-k", "3")
    assert "Recommended K = 3" in run("admixk", "sweep", "x.bed", "-k", "1-5", "-o", "out")
    assert "Recommended K = 3" in (home / "out/report.html").read_text("utf-8")
    paris = "import numpy; from admixk.geo import land; print(land.is_land(numpy.array([[2.3, 48.8]])))"
    assert "True" in run("python", "-c", paris)
    assert "admixk[dask]" in run("admixk", "fit", "x.bed", "-k", "2", "--scheduler", "127.0.0.1:1", status=1)


if __name__ == "__main__":
    (given,) = sys.argv[1:]
    if given.endswith(".whl") and "-abi3-" not in given:
        sys.exit(f"{given} is tied to one version of Python.")
    with TemporaryDirectory() as scratch:
        check(given if "://" in given else str(Path(given).resolve()), Path(scratch))
    print(f"{given} installs and sweeps.")
