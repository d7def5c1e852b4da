"""Getting long work done: storing it as it ends, spreading it over an executor, and knowing its cost.

A `Stage` is one kind of work, such as fits or chains, with what its tasks share. A `Runner` takes each
task's result from the store, or has it computed here or on the executor's workers.
"""

from admixk.work.runner import Progress, Runner
from admixk.work.tasks import Deliver, Part, Stage, digest

__all__ = ["Deliver", "Part", "Progress", "Runner", "Stage", "digest"]
