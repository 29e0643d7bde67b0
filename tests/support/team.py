"""A team that submits builds, and compares them."""

import numpy as np

GOLDEN = np.random.default_rng(1).standard_normal((63, 65), np.float32)
LISTS = (
    "newly_failing",
    "worse",
    "better",
    "missing",
    "added",
    "loosened",
    "left_out",
    "unchanged",
)


class Team:
    def __init__(self, server, client):
        self.server, self.client = server, client
        self.random = np.random.default_rng(2)

    def off(self, by):
        return GOLDEN + by * self.random.standard_normal(GOLDEN.shape, np.float32)

    def check(self, build, actual, golden=GOLDEN, **how):
        """A number is a build of main, and a word a branch with one build."""
        branch = "main" if isinstance(build, int) else build
        usual = {"standard": "allclose", "case_name": "c", "op": "op", "branch": branch}
        return self.client.check(actual, golden, build=f"b{build}", **usual | how)

    def compare(self, *flags, head="head", expect=None):
        return self.server.json("compare", "branch=main", f"branch={head}", *flags, expect=expect)

    def changes(self, *flags, **how):
        comparison = self.compare(*flags, **how)
        return {name: len(comparison[name]) for name in LISTS if comparison[name]}
