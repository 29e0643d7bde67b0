"""The `precision` fixture, its options, and the summary of the tests nearest their tolerance."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import pytest

from .arrays.devices import device_of
from .errors import InputError, Message, PrecisionError, ServiceError, require_pass, warn_if_blind
from .judges import engine
from .judges.client import Client
from .kernels import Coverage
from .kernels.options import RunningTest, running
from .report import Report, printable
from .request.default_subject import VARIABLES, default_subject, numbered
from .testing import audit
from .testing.switches import VARIABLES as SWITCHES
from .testing.switches import UnderTest, switches

# What a test's checks leave on it and on its report, which reaches the summary from xdist's workers
# too. As user_properties they would break JUnit's schema.
_USED = "precision_tolerance_used"
_WARNINGS = "precision_warnings"
_COVERED = "precision_covered"
_AUDITED = "precision_audited"
_UNPASSED = "precision_unpassed"  # For each client and project, the ids of the requests.
_FOUND = "precision_found"  # By the number of each search, the replays of its findings.
_STDERR = pytest.StashKey[int]()
_CLIENT = pytest.StashKey[Client]()
_LATEST = pytest.StashKey[Client]()  # What the fixture precision_client last gave.
_CHECKS = pytest.StashKey["Precision"]()
_TEARING_DOWN = pytest.StashKey[bool]()
_LISTED = 10
_PATIENCE = 3


def _case_of(test: pytest.Item) -> str:
    """Its id, without the group that xdist appends."""
    if not test.get_closest_marker("xdist_group") or test.nodeid.endswith(test.name):
        return test.nodeid
    return test.nodeid.rpartition(f"{test.name}@")[0] + test.name


def _unpassed(test: pytest.Item, client: Client, project: str) -> list[str]:
    ids: list[str] = vars(test).setdefault(_UNPASSED, {}).setdefault((client, project), [])
    return ids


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

    def _note_use(self, tolerance_used: float | None) -> None:
        if tolerance_used is not None:
            notes = vars(self._test)
            notes[_USED] = max(tolerance_used, notes.get(_USED, 0))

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
        filled["request_id"] = filled.get("request_id") or os.urandom(16).hex()
        unpassed = _unpassed(self._test, self._client, str(filled["project"]))
        unpassed.append(filled["request_id"])
        report = self._client.check(actual, golden, baseline, **filled)
        if report.passed:
            unpassed.pop()
            self._note_use(report.tolerance_used)
        vars(self._test).setdefault(_WARNINGS, []).extend(report.warnings)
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


class _Test(RunningTest):
    def __init__(self, test: pytest.Item, checks: Callable[[], Precision]) -> None:
        config, self._test, self._checks = test.config, test, checks
        self.trials = config.getoption("precision_trials")
        self.seed = config.getoption("precision_seed")
        self.replay = config.getoption("precision_replay") or ""
        self.stderr = config.stash[_STDERR]
        self.command = ("pytest", _case_of(test), "--precision-replay")

    def client(self) -> Client:
        return self._checks()._client

    def subject(self) -> Mapping[str, Any]:
        return self._checks()._next_subject()

    def unpassed(self, client: Client, project: str) -> list[str]:
        return _unpassed(self._test, client, project)

    def last_findings(self) -> Sequence[str]:
        return _cached_findings(self._test, self.searches)

    def on_findings(self, replays: Sequence[str]) -> None:
        vars(self._test).setdefault(_FOUND, {})[self.searches] = list(replays)

    def on_pass(self, coverage: Coverage) -> None:
        vars(self._test).setdefault(_COVERED, []).append(str(coverage))
        vars(self._test).setdefault(_WARNINGS, []).extend(coverage.warnings)


def _cache_key(test: pytest.Item, search: int) -> str:
    name = f"{_case_of(test)} {search}".encode(errors="backslashreplace")
    return f"precision/findings/{hashlib.sha256(name).hexdigest()[:32]}"


def _cached_findings(test: pytest.Item, search: int) -> list[str]:
    cache = getattr(test.config, "cache", None)
    replays = cache.get(_cache_key(test, search), []) if cache else []
    return [*map(str, replays)] if isinstance(replays, list) else []


def _cache_findings(test: pytest.Item, has_failed: bool) -> None:
    """Those of a test that passed were meant."""
    for search, replays in vars(test).pop(_FOUND, {}).items():
        kept = replays if has_failed else []
        if getattr(test.config, "cache", None) and kept != _cached_findings(test, search):
            test.config.cache.set(_cache_key(test, search), kept)


class _Summary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._nearest: dict[str, float] = {}
        self._covered: list[str] = []
        self._audited: list[audit.Observation] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and hasattr(report, _USED):
            self._nearest[report.nodeid] = getattr(report, _USED)
        self._covered += [f"{report.nodeid}: {line}" for line in getattr(report, _COVERED, ())]
        self._audited += [audit.Observation(*one) for one in getattr(report, _AUDITED, ())]
        for warning in getattr(report, _WARNINGS, ()):
            for plugin in self._config.pluginmanager.get_plugins():
                if add := getattr(plugin, "add_global_property", None):
                    add("precision_warning", f"{report.nodeid}: {warning}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._covered:
            terminalreporter.section("precision: what check_kernel covered")
        for line in sorted(self._covered):
            terminalreporter.line(printable(line))
        if self._audited:
            terminalreporter.section("precision: assertions that are too loose")
        for line in audit.summary(self._audited):
            terminalreporter.line(line)
        if self._nearest:
            terminalreporter.section("precision: passes nearest their tolerance")
        for test, used in sorted(self._nearest.items(), key=lambda item: -item[1])[:_LISTED]:
            terminalreporter.line(f"{used:7.1%}  {printable(test)}")


def pytest_addoption(parser: pytest.Parser) -> None:
    def add(name: str, metavar: str | None, text: str, **how: Any) -> None:
        how |= {"metavar": metavar} if metavar else {"action": "store_true"}
        parser.getgroup("precision").addoption(f"--precision-{name}", help=text, **how)

    add("server", "HOST:PORT", "default: $PRECISION_SERVER")
    add("store-goldens", None, "upload a golden only if the server lacks it")
    kept = "leave the tensors of a failed check on the server, for precision fetch"
    add("keep-failures", None, kept)
    unnamed = "for checks that name none, such as roundoff; default: $PRECISION_STANDARD"
    add("standard", "NAME", unnamed)
    unstated = "for each testing.assert_close that states no tolerance"
    add("drop-in-standard", "NAME", f"{unstated}; default: ${SWITCHES['standard']}")
    stated = "and for those that state one, unless they ask for equality"
    add("drop-in-ignore-tolerances", None, stated)
    loose = "list each testing.assert_close that is too loose, with a tolerance that would do"
    add("drop-in-audit", None, loose)
    add("trials", "N", "for every check_kernel", type=int)
    add("seed", "N", "for every check_kernel", type=int)
    add("replay", "TEXT", "run only the trial that a finding names; select its test too")
    for field, names in VARIABLES.items():
        add(field.replace("_", "-"), "TEXT", f"default: ${names[0]}")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Summary(config))
    given = {name: config.getoption(f"precision_drop_in_{name}") for name in SWITCHES}
    before, switches.given = switches.given, {name: str(one) for name, one in given.items() if one}
    config.add_cleanup(lambda: setattr(switches, "given", before))
    # Nothing is captured now, and what is captured later is lost if a kernel kills the process.
    config.stash[_STDERR] = os.dup(2)


def pytest_report_header(config: pytest.Config) -> list[str]:
    if server := config.getoption("precision_server") or os.environ.get("PRECISION_SERVER"):
        return [f"precision: checks go to {server}"]
    line = "precision: no server is named, so checks run in process and nothing is recorded"
    return [line] if engine.is_installed() else []


def _usual_client(config: pytest.Config) -> Client:
    if _CLIENT not in config.stash:
        try:
            client = config.stash[_CLIENT] = Client(
                config.getoption("precision_server"),
                store_goldens=config.getoption("precision_store_goldens"),
                keep_failures=config.getoption("precision_keep_failures"),
            )
        except InputError as error:
            raise pytest.UsageError(f"--precision-server: {error}") from None
        client.lose_patience_after(_PATIENCE)
        config.add_cleanup(client.close)
    return config.stash[_CLIENT]


@pytest.fixture(scope="session")
def precision_client(pytestconfig: pytest.Config) -> Client:
    """The Client behind `precision`. Override it to set one up in another way."""
    return _usual_client(pytestconfig)


def _checks_for(test: pytest.Item, client: Client) -> Precision:
    config = test.config
    given = {field: config.getoption(f"precision_{field}") for field in VARIABLES}
    subject = default_subject(str(config.rootpath), given)
    subject["default_standard"] = config.getoption("precision_standard") or ""
    checks = test.stash[_CHECKS] = Precision(client, subject, test)
    config.stash[_LATEST] = client
    return checks


@pytest.fixture
def _precision_checks(precision_client: Client, request: pytest.FixtureRequest) -> Precision:
    return _checks_for(request.node, precision_client)


@pytest.fixture
def precision(_precision_checks: Precision) -> Precision:
    """Checks tensors under this test's name."""
    return _precision_checks


@pytest.fixture(autouse=True)
def _precision_names_checks(request: pytest.FixtureRequest) -> Iterator[None]:
    """For assert_close and check_kernel. A suite's own parameter may be named `precision`."""

    def checks() -> Precision:
        test, config = request.node, request.config
        if _CHECKS not in test.stash and _TEARING_DOWN in test.stash:
            # It is too late to ask for a fixture.
            _checks_for(test, config.stash.get(_LATEST, None) or _usual_client(config))
        found: Precision = test.stash.get(_CHECKS, None) or request.getfixturevalue(
            "_precision_checks"
        )
        return found

    def check(*tensors: object, **options: Any) -> Report:
        # The audit repeats a check, which must neither count as a case nor warn again.
        judge = checks() if options.get("recorded", True) else checks()._client
        return judge.check(*tensors, **options)

    def note_pass(tolerance_used: float | None) -> None:
        checks()._checks += 1
        checks()._note_use(tolerance_used)

    test = _Test(request.node, checks)
    under_test = UnderTest(check, lambda: checks()._client.in_process, note_pass)
    switches.under_test.append(under_test)
    running.append(test)
    yield
    running.remove(test)
    switches.under_test.remove(under_test)
    # The test may be run again.
    for key in (_CHECKS, _TEARING_DOWN):
        if key in request.node.stash:
            del request.node.stash[key]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item) -> None:
    item.stash[_TEARING_DOWN] = True


# Outermost, so that it sees what xfail has made of the outcome.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    for name in (_USED, _WARNINGS, _COVERED):
        if name in vars(item):
            setattr(report, name, vars(item).pop(name))
    _cache_findings(item, report.failed)
    if audit.observations:
        setattr(report, _AUDITED, [tuple(one) for one in audit.observations])
        audit.observations.clear()
    if call.excinfo and call.excinfo.errisinstance(ServiceError):
        # An outage is not the failure that xfail expects.
        vars(report).pop("wasxfail", None)
        # Only outside the call is a test an error rather than a failure, in JUnit too.
        report.when, report.outcome = "setup" if call.when == "call" else call.when, "failed"
        report.longrepr = f"no answer, which says nothing about the kernel: {call.excinfo.value}"
    elif call.when == "call" and not report.failed:
        for (client, project), request_ids in vars(item).pop(_UNPASSED, {}).items():
            # If the server misses this, its gate is only the stricter. It may keep no history.
            with contextlib.suppress(PrecisionError):
                client.expect_failures(request_ids, project=project)
