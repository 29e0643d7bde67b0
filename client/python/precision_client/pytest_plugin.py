"""The `precision` fixture, its options, and the summary of the tests nearest their tolerance."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from . import local, testing
from .client import Client
from .devices import device_of
from .errors import InputError, Message, PrecisionError, ServiceError, require_pass, warn_if_blind
from .kernels import Coverage
from .kernels.options import RunningTest, running
from .report import Report, printable
from .subject import VARIABLES, default_subject, numbered

# What a test's checks leave on it and on its report, which reaches the summary from xdist's workers
# too. As user_properties they would break JUnit's schema.
_USED = "precision_tolerance_used"
_WARNINGS = "precision_warnings"
_COVERED = "precision_covered"
_UNPASSED = "precision_unpassed"  # For each client, the ids of the requests.
_STDERR = pytest.StashKey[int]()
_LISTED = 10
_PATIENCE = 3


def _case_of(test: pytest.Item) -> str:
    """Its id, without the group that xdist appends."""
    if not test.get_closest_marker("xdist_group") or test.nodeid.endswith(test.name):
        return test.nodeid
    return test.nodeid.rpartition(f"{test.name}@")[0] + test.name


class Precision:
    """A Client's `check` and `assert_close`, with the subject filled in for one test."""

    def __init__(self, client: Client, subject: dict[str, Any], test: pytest.Item) -> None:
        self._client = client
        self._subject = subject
        self._test = test
        self._checks = 0

    def _next_subject(self) -> dict[str, Any]:
        self._checks += 1
        return {**self._subject, "case_name": numbered(_case_of(self._test), self._checks)}

    def check(
        self, actual: object, golden: object, baseline: object = None, **options: Any
    ) -> Report:
        filled: dict[str, Any] = {
            **self._next_subject(),
            "device": self._subject["device"] or device_of(actual),
            # The order that git gave is that of its own commit.
            **({"build_order": None} if "build" in options else {}),
            **options,
        }
        notes = vars(self._test)
        filled["request_id"] = filled.get("request_id") or os.urandom(16).hex()
        unpassed = notes.setdefault(_UNPASSED, {}).setdefault(self._client, [])
        unpassed.append(filled["request_id"])
        report = self._client.check(actual, golden, baseline, **filled)
        if report.passed:
            unpassed.pop()
        if report.passed and report.tolerance_used is not None:
            notes[_USED] = max(report.tolerance_used, notes.get(_USED, 0))
        notes.setdefault(_WARNINGS, []).extend(report.warnings)
        warn_if_blind(report)
        return report

    def assert_close(
        self,
        actual: object,
        golden: object,
        baseline: object = None,
        *,
        msg: Message = None,
        **options: Any,
    ) -> Report:
        __tracebackhide__ = True
        return require_pass(self.check(actual, golden, baseline, **options), msg)


class _Summary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._nearest: dict[str, float] = {}
        self._covered: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and hasattr(report, _USED):
            self._nearest[report.nodeid] = getattr(report, _USED)
        self._covered += [f"{report.nodeid}: {line}" for line in getattr(report, _COVERED, ())]
        for warning in getattr(report, _WARNINGS, ()):
            for plugin in self._config.pluginmanager.get_plugins():
                if add := getattr(plugin, "add_global_property", None):
                    add("precision_warning", f"{report.nodeid}: {warning}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._covered:
            terminalreporter.section("precision: what check_kernel covered")
        for line in sorted(self._covered):
            terminalreporter.line(printable(line))
        if self._nearest:
            terminalreporter.section("precision: passes nearest their tolerance")
        for test, used in sorted(self._nearest.items(), key=lambda item: -item[1])[:_LISTED]:
            terminalreporter.line(f"{used:7.1%}  {printable(test)}")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("precision")
    group.addoption("--precision-server", metavar="HOST:PORT", help="default: $PRECISION_SERVER")
    group.addoption(
        "--precision-store-goldens",
        action="store_true",
        help="upload a golden only if the server lacks it",
    )
    group.addoption(
        "--precision-keep-failures",
        action="store_true",
        help="leave the tensors of a failed check on the server, for precision fetch",
    )
    group.addoption(
        "--precision-standard",
        metavar="NAME",
        help="for checks that name none, such as roundoff; default: $PRECISION_STANDARD",
    )
    group.addoption("--precision-trials", type=int, metavar="N", help="for every check_kernel")
    group.addoption("--precision-seed", type=int, metavar="N", help="for every check_kernel")
    for field, names in VARIABLES.items():
        flag = "--precision-" + field.replace("_", "-")
        group.addoption(flag, metavar="TEXT", help=f"default: ${names[0]}")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Summary(config))
    # Nothing is captured now, and what is captured later is lost if a kernel kills the process.
    config.stash[_STDERR] = os.dup(2)


def pytest_report_header(config: pytest.Config) -> list[str]:
    if server := config.getoption("precision_server") or os.environ.get("PRECISION_SERVER"):
        return [f"precision: checks go to {server}"]
    line = "precision: no server is named, so checks run in process and nothing is recorded"
    return [line] if local.is_installed() else []


@pytest.fixture(scope="session")
def precision_client(pytestconfig: pytest.Config) -> Iterator[Client]:
    """The Client behind `precision`. Override it to set one up in another way."""
    try:
        client = Client(
            pytestconfig.getoption("precision_server"),
            store_goldens=pytestconfig.getoption("precision_store_goldens"),
            keep_failures=pytestconfig.getoption("precision_keep_failures"),
        )
    except InputError as error:
        raise pytest.UsageError(f"--precision-server: {error}") from None
    client.lose_patience_after(_PATIENCE)
    with client:
        yield client


@pytest.fixture
def _precision_checks(precision_client: Client, request: pytest.FixtureRequest) -> Precision:
    given = {field: request.config.getoption(f"precision_{field}") for field in VARIABLES}
    subject = default_subject(str(request.config.rootpath), given)
    subject["default_standard"] = request.config.getoption("precision_standard") or ""
    return Precision(precision_client, subject, request.node)


@pytest.fixture
def precision(_precision_checks: Precision) -> Precision:
    """Checks tensors under this test's name."""
    return _precision_checks


@pytest.fixture(autouse=True)
def _precision_names_checks(request: pytest.FixtureRequest) -> Iterator[None]:
    """For assert_close and check_kernel. A suite's own parameter may be named `precision`."""

    def check(*tensors: object, **options: Any) -> Report:
        checks: Precision = request.getfixturevalue("_precision_checks")
        return checks.check(*tensors, **options)

    def on_pass(coverage: Coverage) -> None:
        vars(request.node).setdefault(_COVERED, []).append(str(coverage))
        vars(request.node).setdefault(_WARNINGS, []).extend(coverage.warnings)

    test = RunningTest(
        client=lambda: request.getfixturevalue("precision_client"),
        subject=lambda: request.getfixturevalue("_precision_checks")._next_subject(),
        trials=request.config.getoption("precision_trials"),
        seed=request.config.getoption("precision_seed"),
        on_pass=on_pass,
        unpassed=lambda client: vars(request.node).setdefault(_UNPASSED, {}).setdefault(client, []),
        stderr=request.config.stash[_STDERR],
    )
    testing.under_test.append(check)
    running.append(test)
    yield
    running.remove(test)
    testing.under_test.remove(check)


# Outermost, so that it sees what xfail has made of the outcome.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    for name in (_USED, _WARNINGS, _COVERED):
        if name in vars(item):
            setattr(report, name, vars(item).pop(name))
    if call.when == "call" and (report.passed or hasattr(report, "wasxfail")):
        for client, request_ids in vars(item).pop(_UNPASSED, {}).items():
            # A server may be too old for this, or keep no history. Its gate is then the stricter.
            with contextlib.suppress(PrecisionError):
                client.expect_failures(request_ids)
    if call.when == "call" and call.excinfo and call.excinfo.errisinstance(ServiceError):
        # Only outside the call is a test an error rather than a failure, in JUnit too.
        report.when, report.outcome = "setup", "failed"
        report.longrepr = f"no answer, which says nothing about the kernel: {call.excinfo.value}"
