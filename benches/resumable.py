"""Runs a study's replicates in parallel, and logs each as it ends."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path


def run_all(
    work: Callable[..., list[dict]], remaining: Callable[[list[dict]], list[tuple]], out: Path, workers: int
) -> list[dict]:
    """All records, old and new. `remaining` gives the arguments of `work` that the old ones lack."""
    out.mkdir(parents=True, exist_ok=True)
    log = out / "replicates.jsonl"
    # A line that was cut short by a kill has no line end, and is dropped.
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    records = [json.loads(line) for line in lines]
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool, log.open("a") as stream:
        stream.truncate(sum(len(line) + 1 for line in lines))
        try:
            for task in as_completed([pool.submit(work, *arguments) for arguments in remaining(records)]):
                records += task.result()
                stream.writelines(json.dumps(record) + "\n" for record in task.result())
                stream.flush()
        finally:
            pool.shutdown(cancel_futures=True)
    return records
