"""Follows a page of the manual as a reader would, in the current folder.

A block of python or sh is run, and one with title="NAME" is saved as that file. A block of text is
what the block before it prints, where "..." stands for anything. Only such a block may fail. Blocks
of console set a machine up, and other tests cover them.
"""

import contextlib
import io
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from support.programs import ROOT

BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.M | re.S)
USUAL_ADDRESS = "127.0.0.1:50051"


def pages_of(folder):
    return [*sorted(folder.glob("*.md")), *sorted((folder / "docs").rglob("*.md"))]


def dead_links(page):
    dead = []
    for path, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        if not target.exists() or (heading and heading not in _anchors(target)):
            dead.append(f"{page.name}: {path}#{heading}")
    return dead


def assert_installed_whole(prefix):
    pages = pages_of(prefix / "share/doc/precision")
    assert len(pages) == len(pages_of(ROOT))
    dead = [link for page in pages for link in dead_links(page)]
    assert dead == [], dead


def _anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in titles]


def _shows(printed, expected):
    pattern = ".*?".join(
        re.escape(" ".join(part.split())) for part in re.split(r"(?<!\.)\.{3}(?!\.)", expected)
    )
    return re.search(pattern, " ".join(printed.split())) is not None


class Reader(contextlib.ExitStack):
    """Its server is at `address`. What a page leaves running ends with the reader."""

    def __init__(self, monkeypatch, address):
        super().__init__()
        self._monkeypatch, self._address = monkeypatch, address
        self._names = {"__name__": "example"}
        monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        monkeypatch.setenv("PRECISION_LISTEN", address)
        monkeypatch.setenv("PRECISION_HTTP", "127.0.0.1:0")

    def follow(self, page):
        text = page.read_text().replace(USUAL_ADDRESS, self._address)
        for example in re.findall(r"Work in a copy of \[.*?\]\((.*?)\)", text):
            shutil.copytree(page.parent / example, ".", dirs_exist_ok=True)
        blocks = BLOCK.findall(text)
        for (kind, title, source), (following, _, shown) in zip(
            blocks, [*blocks[1:], ("",) * 3], strict=False
        ):
            assert kind, f"a block says nothing of its kind:\n{source}"
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(source)
            elif kind in ("python", "sh"):
                printed, failed = getattr(self, kind)(source)
                print(f"--- {page.stem}: {source.splitlines()[-1]}\n{printed}")
                assert _shows(printed, shown) if following == "text" else not failed, printed

    def python(self, source):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(source, self._names)
            except AssertionError as error:
                return f"{printed.getvalue()}{error}", True
        return printed.getvalue(), False

    def sh(self, source):
        for name, value in re.findall(r"^export (\w+)=(\S+)$", source, re.M):
            self._monkeypatch.setenv(name, value)
        return self.start("bash", "-ec", source)

    def start(self, *words):
        """Gives what it printed, and whether it failed."""
        with open(".printed", "w") as printed:
            shell = subprocess.Popen(words, stdout=printed, stderr=printed, start_new_session=True)
        self.callback(self._end, shell.pid)
        status, text = shell.wait(600), Path(".printed").read_text()
        assert status in (0, 1), text
        os.remove(".printed")
        return text, status == 1

    def _end(self, group):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
