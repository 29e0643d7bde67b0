"""The CLI on arrays."""

import itertools
import json

import numpy as np

from .programs import cli

_NUMBERS = itertools.count()


def saved(word):
    """An array as a file in the current folder, and anything else as it is."""
    if not isinstance(word, np.ndarray):
        return word
    np.save(path := f"tensor{next(_NUMBERS)}.npy", word)
    return path


def report_of(*words, expect=None):
    return json.loads(cli("check", *map(saved, words), "--json", expect=expect).stdout)


def result_of(*words, expect=None):
    (result,) = report_of(*words, expect=expect)["results"]
    return result


def error_of(*words):
    return cli("check", *map(saved, words), expect=2).stderr


def finding(result, rule):
    return next(one for one in result["findings"] if one["rule"] == rule)


def broken(result):
    return [one["rule"] for one in result["findings"] if one["outcome"] == "OUTCOME_VIOLATED"]


def places(found):
    return [tuple(map(int, part.get("coordinates", ()))) for part in found.get("parts", ())]


def causes(result):
    return [cause["kind"] for cause in result.get("diagnosis", {}).get("causes", ())]


def warnings(result):
    return [one["rule"] for one in result["findings"] if one.get("blind")]
