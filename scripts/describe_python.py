"""Prints docs/python.md, from the docstrings of the Python client's public names."""

from __future__ import annotations

import importlib
import inspect
import sys
import textwrap
from pathlib import Path
from typing import Any

MODULES = ("precision_client", "precision_client.testing", "precision_client.kernels")
HEAD = """# The Python API

[Clients](clients.md) shows how to use it. `scripts/describe_python.py` makes this page
from the docstrings.
"""


def signature(name: str, function: Any) -> str:
    """Without its types, which an editor shows."""
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name != "self"
    ]
    line = f"{name}{inspect.Signature(parameters)}"
    return textwrap.fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8)


def described(name: str, thing: Any, level: int) -> list[str]:
    parts = [f"{'#' * level} `{name}`"]
    is_class = inspect.isclass(thing)
    if inspect.isfunction(thing) or inspect.ismethod(thing) or name == "Client":
        parts.append(signature(name.rpartition(".")[2], thing))
    parts.append(inspect.cleandoc(thing.__doc__ or ""))
    for member in vars(thing) if is_class else ():
        found = getattr(thing, member)
        documented = (callable(found) or isinstance(found, property)) and found.__doc__
        if documented and not member.startswith("_"):
            parts += described(f"{name}.{member}", found, level + 1)
    return parts


def main() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "client/python"))
    parts = [HEAD.rstrip()]
    for module in map(importlib.import_module, MODULES):
        parts.append(f"## {module.__name__}")
        for name in module.__all__:
            parts += described(name, getattr(module, name), 3)
    print("\n\n".join(filter(None, parts)))


if __name__ == "__main__":
    main()
