"""What the programs and the Python package offer to those who write against them."""

import inspect
import re

import precision_client
from precision_client import kernels, pytest_plugin, testing
from support.programs import BIN, run


def flags(command=("precision",)):
    """For each command, its flags with the default that its help gives, if any."""
    text = run(BIN / command[0], *command[1:], "--help").stdout
    # Current releases of CLI11 indent further, and give a default in brackets.
    text = re.sub(r"^(?: {10}|  (-\w,) +)--", r"  \1--", text, flags=re.M)
    text = re.sub(r"^(  --[\w-]+ \S+) \[(\S+)\]", r"\1=\2", text, flags=re.M)
    options = re.findall(r"^  (?:-\w,)?(--[\w-]+)(?: \S+?=(\S+))?", text, re.M)
    found = {" ".join(command): dict(options)}
    for below in re.findall(r"^  (\w+)  ", text.lower().partition("subcommands:")[2], re.M):
        if below != "search":  # Its help is Python's.
            found |= flags((*command, below))
    return found | (flags(("precisiond",)) if command == ("precision",) else {})


def metrics(server):
    """Each metric's type and labels, after a failed check."""
    with precision_client.Client(server.address) as client:
        client.check(1.0, 2.0, op="add")
    text = server.get("/metrics")[1]
    found = {}
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.M):
        labels = "".join(re.findall(rf"^{name}(?:_sum)?\{{(.*)\}}", text, re.M))
        found[name] = [kind, *sorted(set(re.findall(r'(\w+)="', labels)))]
    return found


def capabilities(server):
    known = server.json("standards")
    names = {kind: [row["name"] for row in known[kind]] for kind in ("dtypes", "formats")}
    for standard in known["standards"]:
        names[standard["name"]] = [row["name"] for row in standard["parameters"]]
    return names | {"op_types": known["op_types"], "limits": sorted(known["limits"])}


def _parameters(function):
    function = getattr(function, "fget", function)
    return [
        f"{one.kind.name.lower()} {one.name}"
        + ("" if one.default is one.empty else f"={one.default!r}")
        for one in inspect.signature(function).parameters.values()
    ]


def python_api():
    """The parameters of each public function and method, and the bases of each class."""
    found = {}
    public = {name: getattr(precision_client, name) for name in precision_client.__all__}
    for module in (testing, kernels):
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    for name, value in (public | {"Precision": pytest_plugin.Precision}).items():
        if inspect.isfunction(value):
            found[name] = _parameters(value)
        elif inspect.isclass(value):
            found[f"{name} bases"] = [base.__name__ for base in value.__mro__]
            for member, code in inspect.getmembers(value):
                public_member = not member.startswith("_") or member == "__init__"
                if public_member and (inspect.isfunction(code) or isinstance(code, property)):
                    found[f"{name}.{member}"] = _parameters(code)
    return found
