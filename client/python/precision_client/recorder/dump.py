"""A folder with a file for each tensor, named as SGLang's dumper names them."""

from __future__ import annotations

import collections
import sys
import threading
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ..errors import InputError, file_error


class Writer:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(
                f"{folder} is not empty, and two dumps in one folder would be mixed up"
            )
        self._folder = folder
        self._runs: collections.Counter[str] = collections.Counter()
        self._lock = threading.Lock()  # Each device runs its backward pass on a thread of its own.
        self.count = 0

    def save(self, name: str, tensor: Any, computed_as: str = "") -> str:
        """Returns the name, with "#2" added for its second run."""
        with self._lock:
            self._runs[name] += 1
            name += f"#{self._runs[name]}" if self._runs[name] > 1 else ""
            index, self.count = self.count, self.count + 1
        if tensor.is_nested:
            tensor = tensor.to_padded_tensor(0)
        if hasattr(tensor, "full_tensor"):
            tensor = tensor.full_tensor()
        torch = sys.modules["torch"]
        plain = tensor.detach()
        plain = plain.dequantize() if plain.is_quantized else plain.to_dense()
        # A copy, as torch.save would write all of a view's storage.
        plain = plain.to("cpu", copy=True, memory_format=torch.contiguous_format)
        safe = "".join(quote(c, safe="") if c in "/%\0" else c for c in name)
        pairs = [f"dump_index={index}", f"name={safe.replace('___', '_%5F_')}"]
        if computed_as and plain.is_floating_point() and plain.element_size() > 2:
            pairs.insert(1, f"computed_as={computed_as}")
        with (self._folder / f"{'___'.join(pairs)}.pt").open("xb") as file:
            torch.save(plain.resolve_conj().resolve_neg(), file)
        return name


def files_by_name(folder: Path) -> dict[str, Path]:
    """Of a folder that a Writer has filled."""
    try:
        paths = [path for path in folder.iterdir() if path.match("dump_index=*___name=*.pt")]
    except OSError as error:
        raise file_error(error, f"{folder}: ") from error
    if not paths:
        raise InputError(
            f"{folder} holds nothing that record has written, so it cannot be followed"
        )
    return {unquote(path.stem.partition("___name=")[2]): path for path in paths}
