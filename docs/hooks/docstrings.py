"""A Griffe extension that makes the reference say what `help` says.

Griffe reads the source, which gives readable annotations. But some docstrings are completed at import, and a
default such as `TOLERANCE` means nothing to a reader, so both are taken from the imported package.
"""

import inspect
import re

import griffe

import admixk

MENTIONED_PAGE = re.compile(r"`docs/([\w/-]+\.md)`")
LITERALS = (bool, int, float, str, tuple, type(None))


class AsImported(griffe.Extension):
    def on_package(self, *, pkg, loader, **_):
        if pkg.name != "admixk":
            return
        described = loader.modules_collection
        for module in (admixk, admixk.plot, admixk.simulate):
            for name in module.__all__:
                imported = getattr(module, name)
                if not callable(imported):
                    continue
                # Griffe would take a function for the module that it is in, where they share a name.
                original = inspect.unwrap(imported)
                definition = described[f"{original.__module__}.{original.__qualname__}"]
                package = described[module.__name__]
                package.set_member(name, griffe.Alias(name, definition, parent=package))
                update(definition, imported, loader)
        pkg["__version__"].docstring = griffe.Docstring("The installed version.", parent=pkg["__version__"])


def update(described, imported, loader):
    """Give Griffe's description of a function or class the docstring and defaults that it has at run time."""
    if described.is_alias:  # An inherited member.
        described = described.final_target
    text = inspect.cleandoc(imported.__doc__ or "")
    # A dataclass without a docstring is given its signature as one.
    if text and not text.startswith(f"{described.name}("):
        described.docstring = griffe.Docstring(
            MENTIONED_PAGE.sub(r"[`\1`](../\1)", text),
            lineno=described.docstring.lineno if described.docstring else described.lineno,
            parent=described,
            parser=loader.docstring_parser,
            parser_options=loader.docstring_options,
        )
    if described.is_function:
        for name, parameter in inspect.signature(imported).parameters.items():
            if name in described.parameters and isinstance(parameter.default, LITERALS):
                described.parameters[name].default = repr(parameter.default)
    elif described.is_class:
        for name, member in described.all_members.items():
            if not name.startswith("_") and (member.is_function or "property" in member.labels):
                update(member, getattr(imported, name), loader)
