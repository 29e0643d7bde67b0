"""The `precision` fixture, its options, and the summary of the tests nearest their tolerance."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .client import Client
from .devices import device_of
from .errors import InputError, ServiceError, require_pass, warn_if_blind
from .report import Report, printable
from .subject import VARIABLES, default_subject, numbered

_PROPERTY = "precision_tolerance_used"
_LISTED = 10
_PATIENCE = 3


class Precision:
    """A Client's `check` and `assert_close`, with the subject filled in for one test."""

    def __init__(self, client: Client, subject: dict[str, str], test: pytest.Item) -> None:
        self._client = client
        self._subject = subject
        self._test = test
        self._checks = 0

    def check(
        self, actual: object, golden: object, baseline: object = None, **options: Any
    ) -> Report:
        self._checks += 1
        filled: dict[str, Any] = {
            **self._subject,
            "case_name": numbered(self._test.nodeid, self._checks),
            "device": self._subject["device"] or device_of(actual),
            **options,
        }
        report = self._client.check(actual, golden, baseline, **filled)
        if report.passed and report.tolerance_used is not None:
            # Properties reach the summary from xdist's workers too.
            self._test.user_properties.append((_PROPERTY, report.tolerance_used))
        for warning in report.warnings:
            self._test.user_properties.append(("precision_warning", warning))
        warn_if_blind(report)
        return report

    def assert_close(
        self, actual: object, golden: object, baseline: object = None, **options: Any
    ) -> Report:
        __tracebackhide__ = True
        return require_pass(self.check(actual, golden, baseline, **options))


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("precision")
    group.addoption("--precision-server", metavar="HOST:PORT", help="default: $PRECISION_SERVER")
    group.addoption(
        "--precision-store-goldens",
        action="store_true",
        help="upload a golden only if the server lacks it",
    )
    group.addoption(
        "--precision-standard",
        metavar="NAME",
        help="for checks that name none, such as roundoff; default: $PRECISION_STANDARD",
    )
    for field, names in VARIABLES.items():
        flag = "--precision-" + field.replace("_", "-")
        group.addoption(flag, metavar="TEXT", help=f"default: ${names[0]}")


@pytest.fixture(scope="session")
def precision_client(pytestconfig: pytest.Config) -> Iterator[Client]:
    """The Client behind `precision`. Override it to set one up in another way."""
    try:
        client = Client(
            pytestconfig.getoption("precision_server"),
            store_goldens=pytestconfig.getoption("precision_store_goldens"),
        )
    except InputError as error:
        raise pytest.UsageError(f"--precision-server: {error}") from None
    client.lose_patience_after(_PATIENCE)
    with client:
        yield client


@pytest.fixture
def precision(precision_client: Client, request: pytest.FixtureRequest) -> Precision:
    """Checks tensors on the precision server, under this test's name."""
    subject = {
        field: request.config.getoption(f"precision_{field}") or default
        for field, default in default_subject(str(request.config.rootpath)).items()
    }
    subject["default_standard"] = request.config.getoption("precision_standard") or ""
    return Precision(precision_client, subject, request.node)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.when == "call" and call.excinfo and call.excinfo.errisinstance(ServiceError):
        # Only outside the call is a test an error rather than a failure, in JUnit too.
        report.when, report.outcome = "setup", "failed"
        report.longrepr = f"no answer, which says nothing about the kernel: {call.excinfo.value}"


def pytest_terminal_summary(terminalreporter: Any) -> None:
    nearest: dict[str, float] = {}
    for report in terminalreporter.stats.get("passed", []):
        for name, used in getattr(report, "user_properties", ()):
            if name == _PROPERTY:
                nearest[report.nodeid] = max(used, nearest.get(report.nodeid, 0))
    if nearest:
        terminalreporter.section("precision: passes nearest their tolerance")
    for test, used in sorted(nearest.items(), key=lambda item: -item[1])[:_LISTED]:
        terminalreporter.line(f"{used:7.1%}  {printable(test)}")
