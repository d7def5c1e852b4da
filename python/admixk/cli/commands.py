"""The list of commands."""

from collections.abc import Iterable
from pkgutil import resolve_name

from cyclopts import App, Parameter

import admixk

# Each command's module in this package, and its function or group there.
COMMANDS = {
    "sweep": "sweeps:sweep",
    "fit": "sweeps:fit",
    "info": "data:info",
    "import": "earlier_runs:import_runs",
    "project": "earlier_runs:project",
    "report": "earlier_runs:report",
    "plot": "figures:plot",
    "tess": "spatial:tess",
    "migration": "spatial:migration",
    "diversity": "populations:diversity",
    "fst": "populations:fst",
    "merge": "data:merge",
    "hybrids": "populations:hybrids",
    "assign": "populations:assign",
    "simulate": "simulations:simulate",
}


def app_for(arguments: list[str]) -> App:
    """With only the command that is asked for, as each imports its own analyses. Or else with them all."""
    return _app_with(arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS)


def _app_with(names: Iterable[str]) -> App:
    app = App(
        name="admixk",
        help="How many ancestry clusters do your genotypes support?",
        version=admixk.__version__,
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
        default_parameter=Parameter(negative=()),
    )
    for name in names:
        app.command(resolve_name(f"{__package__}.{COMMANDS[name]}"), name=name)
    return app
