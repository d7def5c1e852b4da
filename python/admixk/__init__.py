"""How many ancestry clusters do your genotypes support?"""

from admixk.signals import guard_start_up as _guard_start_up

_guard_start_up()

import logging  # noqa: E402

from admixk import lazy as _lazy  # noqa: E402

# The public names are in __init__.pyi. Each is imported on first use, so that a program waits only for what
# it needs.
__getattr__, __dir__, __all__ = _lazy.attach(__name__, f"{__path__[0]}/__init__.pyi")

logging.getLogger(__name__).addHandler(logging.NullHandler())
