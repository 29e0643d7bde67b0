"""The flags of `precision search`."""

from __future__ import annotations

import argparse
import re
from typing import Any

from ..request.default_subject import VARIABLES

_USAGE = """%(prog)s KERNEL --reference TARGET --inputs TARGET [FLAG...]
       %(prog)s SOLUTION.py --problem PROBLEM.py [FLAG...]
       %(prog)s --run COMMAND --input NAME=FILE --output FILE --reference TARGET --inputs TARGET
       %(prog)s --export FOLDER --reference TARGET --inputs TARGET"""
_ABOUT = """Finds the input that breaks a kernel. KERNEL and each TARGET are FILE.py:NAME or
MODULE:NAME. The exit status is 0 for a pass, 1 for a finding, 2 for bad input or no conclusion, and
3 if the device or the server could not be reached."""
SUBJECT = (*VARIABLES, "op", "case_name", "host")
# These go to check_kernel under their own names.
KEYWORDS = (
    *("trials", "seed", "time_limit", "max_elements", "huge", "replay", "jobs", "standard"),
    *("gradients", "in_place", "deterministic", "batch", "skip_values", "layouts", "second_call"),
    *("keep_weights", "known", "always", "findings"),
)


def _pair(text: str) -> tuple[str, str]:
    name, mark, value = text.partition("=")
    if not name or not mark:
        raise argparse.ArgumentTypeError(f'"{text}" is not NAME=VALUE')
    return name, value


def _parameter(text: str) -> tuple[str, float]:
    name, value = _pair(text)
    if power := re.fullmatch(r"2\^(-?\d{1,3})", value):
        return name, 2.0 ** int(power[1])
    return name, float({"true": "1", "false": "0"}.get(value, value))


def _output(text: str) -> tuple[str, Any]:
    path, dtype, shape = [*text.split(":", 2), None, None][:3]
    return str(path), (dtype, shape)


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser("precision search", _USAGE, _ABOUT, allow_abbrev=False)
    flags.add_argument("kernel", nargs="?", metavar="KERNEL", help="it is run in a worker")

    def group(title: str) -> Any:
        add = flags.add_argument_group(title).add_argument

        def flag(name: str, value: str, text: str, **how: Any) -> None:
            usual: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
            add(f"--{name}", help=text, default=None, **usual | how)

        return flag

    many = {"action": "append"}
    flag = group("What to search")
    flag("reference", "TARGET", "a function or a module, or a Program")
    flag("inputs", "TARGET", "like(...), a function of draw, or a tuple")
    flag("problem", "FILE", "it has KernelBench's Model, get_inputs and get_init_inputs")
    flag("on", "DEVICE", "where tensors are made, such as cuda")
    flag("timeout", "SECONDS", "for one call or launch (600)", type=float)
    flag("export", "FOLDER", "write the trials as cases with a manifest, and run no kernel")
    flag = group("A program")
    flag("run", "COMMAND", "{name} in it stands for a draw")
    flag("compile", "COMMAND", "runs once for each distinct text, in the folder {build}")
    flag("input", "NAME=FILE", "a tensor's file; may be repeated", type=_pair, **many)
    flag("output", "FILE[:DTYPE[:SHAPE]]", "may be repeated", type=_output, **many)
    flag("jobs", "N", "launches at once (1)", type=int)
    flag = group("The search, as for check_kernel")
    flag("trials", "N", "by default, they follow from the draws", type=int)
    flag("seed", "N", "(0)", type=int)
    flag("time-limit", "SECONDS", "for the search, and again for shrinking", type=float)
    flag("max-elements", "N", "how far sizes grow", type=int)
    flag("huge", "", "add a trial of over 2^31 elements")
    flag("replay", "TEXT", "run the one trial that a finding names")
    flag("known", "TEXT", "the replay of a finding to accept; may be repeated", **many)
    flag("always", "TEXT", "the replay of a trial to run first; may be repeated", **many)
    flag("findings", "N", "go on until there are so many (4)", type=int)
    flag("gradients", "", "judge the backward pass too")
    flag("in-place", "NAME", "an input that may be written; may be repeated", **many)
    flag("deterministic", "", "two runs must have the same bits")
    flag("batch", "NAME", "an input whose rows must not affect each other's bits", **many)
    flag("skip-values", "FAMILY", "may be repeated", **many)
    flag("layouts", "LAYOUT", "may be repeated", **many)
    flag("no-second-call", "", "use no tensor again", dest="second_call", action="store_false")
    flag("keep-weights", "", "each module keeps its own weights")
    flag("standard", "NAME", "(roundoff)")
    flag("set", "NAME=VALUE", "a parameter of the standard", type=_parameter, **many)
    flag = group("The record")
    flag("server", "HOST:PORT", "default: $PRECISION_SERVER")
    flag("keep-failures", "", "leave a finding's tensors on the server")
    for field, names in VARIABLES.items():
        flag(field.replace("_", "-"), "TEXT", f"default: ${names[0]}")
    flag("op", "TEXT", "default: the kernel's name")
    flag("case", "TEXT", "default: KERNEL, or the command", dest="case_name")
    flag("host", "TEXT", "the machine that runs the kernel")
    flag("label", "NAME=VALUE", "may be repeated", type=_pair, **many)
    flag("json", "", "print only the verdict, the findings and the coverage, as JSON")
    return flags
