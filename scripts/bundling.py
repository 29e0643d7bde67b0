"""Makes what conda-forge's compiler built run on any Linux, by giving it its libraries.

It runs in the conda environment of the build. The libraries from there, the C++ run time among
them, get names that no other package can ask for or supply.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# What every Linux has.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|resolv|anl|gcc_s)\.so|ld-linux")
# The packages that are compiled into our own files.
COMPILED_IN = ("cli11", "cpp-httplib", "dlpack", "libabseil", "libhwy", "nlohmann_json")
# A library that the host has loaded globally would take the place of ours. The C++ run time's
# symbols are told apart by their versions. Those of Protocol Buffers have none, but "hN" has the
# GNU hash of "go", which leaves the libraries' hash tables valid.
OWN_NAMES = {
    b"GLIBCXX_3.4": b"OWN_CXX_3.4",
    b"CXXABI_": b"OWNABI_",
    b"6google8protobuf": b"6hNogle8protobuf",
    b"_google_2fprotobuf": b"_hNogle_2fprotobuf",
}
# OpenSSL, Kerberos and libpq load settings and plugins from below the environment's folder. On
# another machine anyone might own that, so they get one that only root can make.
SETTINGS = b"/etc/precision"
# An Elf64_Sym, and the bindings in the high half of its st_info.
SYMBOL_BYTES, INFO_AT, WEAK, UNIQUE = 24, 4, 2, 10


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def isolate(path: Path) -> None:
    code = bytearray(path.read_bytes())
    for theirs, ours in OWN_NAMES.items():
        code = code.replace(theirs, ours)
    # Further slashes mean nothing in a path, and keep every string as long as it was.
    prefix = os.fsencode(sys.prefix)
    code = code.replace(prefix, SETTINGS.ljust(len(prefix), b"/"))
    # A "unique" symbol is shared by the whole process whatever its version, as locales would be.
    sections = output_of("readelf", "--wide", "--section-headers", path)
    ((start, size),) = re.findall(r"DYNSYM +\S+ (\S+) (\S+)", sections)
    for at in range(int(start, 16) + INFO_AT, int(start, 16) + int(size, 16), SYMBOL_BYTES):
        if code[at] >> 4 == UNIQUE:
            code[at] = WEAK << 4 | code[at] & 15
    path.write_bytes(code)


def copy_licenses(libraries: set[Path], folder: Path) -> None:
    prefix = Path(sys.prefix).resolve()
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        if record["name"] in COMPILED_IN or any(
            prefix / one in libraries for one in record["files"]
        ):
            (own := folder / record["name"]).mkdir(parents=True)
            (own / "SPDX").write_text(f"{record['license']}\n")
            texts = Path(record.get("extracted_package_dir", ""), "info/licenses")
            if texts.is_dir():
                shutil.copytree(texts, own, dirs_exist_ok=True)


def bundle(ours: Sequence[Path], folder: Path) -> None:
    """Copies what `ours` load into `folder`, with its licences, and makes them load it there."""
    found = re.findall(r"(\S+) => (/\S+)", output_of("ldd", *ours))
    needed = {name: Path(path).resolve() for name, path in found if not SYSTEM.match(name)}
    private = {name: name.replace("lib", "libprecision-", 1) for name in needed}
    copy_licenses(set(needed.values()), folder / "licenses")
    copies = [Path(shutil.copy(path, folder / private[name])) for name, path in needed.items()]
    renames = [word for pair in private.items() for word in ("--replace-needed", *pair)]
    for path in (*ours, *copies):
        output_of("strip", "--strip-unneeded", path)
        if path in copies:
            output_of("patchelf", "--set-soname", path.name, path)
        output_of("patchelf", *renames, path)
        there = Path("$ORIGIN", os.path.relpath(folder, path.parent))
        output_of("patchelf", "--force-rpath", "--set-rpath", there, path)
        isolate(path)
