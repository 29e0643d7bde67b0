"""Searches that are recorded through the raw RPC, and the history's answers about them."""

import itertools

from precision_client.v1 import history_pb2, precision_pb2
from support.calls import channel_to

_IDS = itertools.count()


def finding(key, *depends_on, **fields):
    usual = {
        "kind": "mismatch",
        "condition": f"wrong when {key}",
        "message": f"wrong when {key}\nand more to say",
        "replay": f"replay of {key}",
        "command": f"repeat {key}",
    }
    return {"key": key, "depends_on": depends_on, **usual, **fields}


class Searches:
    """Its keywords are the subject that each call has, unless the call says otherwise."""

    def __init__(self, server, token=None, **subject):
        self._address = server.address
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        self._subject = {"op": "op", "case_name": "c", "device": "npu", **subject}

    def call(self, name, **fields):
        """Any unary RPC, which raises grpc.RpcError."""
        (method,) = [
            service.methods_by_name[name]
            for module in (precision_pb2, history_pb2)
            for service in module.DESCRIPTOR.services_by_name.values()
            if name in service.methods_by_name
        ]
        request, reply = (
            getattr(precision_pb2, kind.name, None) or getattr(history_pb2, kind.name)
            for kind in (method.input_type, method.output_type)
        )
        with channel_to(self._address) as channel:
            call = channel.unary_unary(f"/{method.containing_service.full_name}/{name}")
            sent = request(**fields).SerializeToString()
            return reply.FromString(call(sent, metadata=self._metadata, timeout=120))

    def subject(self, build, /, **fields):
        """A number is a build of main, in that order, and a word a branch with one build."""
        if build is None:
            return {"branch": "main", **self._subject, **fields}
        where = {"branch": "main", "build_order": build} if isinstance(build, int) else {}
        return {"branch": build, "build": f"b{build}", **where, **self._subject, **fields}

    def record(self, build, /, *findings, outcome=None, complete=True, **fields):
        """One call of RecordSearch. A finding may be its key alone, and the outcome is a word such
        as "aborted", or follows from the findings. `fields` are of the Search or the Subject."""
        findings = [finding(one) if isinstance(one, str) else one for one in findings]
        outcome = outcome or ("passed" if all(one.get("known") for one in findings) else "failed")
        search = {"search_id": f"search-{next(_IDS)}", "revision": 1, "findings": findings}
        search["outcome"] = f"OUTCOME_{outcome.upper()}"
        if outcome in ("passed", "failed"):
            search["coverage"] = {"trials": 100, "shapes": 40, "largest_elements": 4096}
            search["coverage"] |= {"sharpness": 0.004, "complete": complete}
        elif outcome != "unfinished":
            search["reason"] = f"why it was {outcome}"
        for name in set(fields) & set(precision_pb2.Search.DESCRIPTOR.fields_by_name):
            search[name] = fields.pop(name)
        return self.call("RecordSearch", subject=self.subject(build, **fields), search=search)

    def trial(self, build, search_id, error=0.0, crashed=None, **fields):
        """A check of that search, which passes if `error` is at most 1. With found_by_search it is
        a finding's, and with no search_id it is as release 3 sent it."""
        request = {"subject": self.subject(build, search_id=search_id, **fields)}
        request["request_id"] = f"trial-{next(_IDS)}"
        if crashed is not None:
            return self.call("Check", crash_log=crashed.encode(), **request)
        actual, golden = (
            {"dtype": "float32", "values": {"values": [one] * 1000}} for one in (error, 0)
        )
        criteria = {"standard": "allclose", "params": {"atol": 1, "rtol": 0}}
        outputs = [{"actual": actual, "golden": golden}]
        return self.call("Check", criteria=criteria, outputs=outputs, **request)

    def search(self, build, /, *findings, error=0.0, outcome=None, complete=True, **subject):
        """All that a client sends for one search. `error` is that of its ordinary trial, or None
        for a search that did not get so far. Gives the id of its report."""
        name = f"search-{next(_IDS)}"
        begun = subject | {"device": "", "outcome": "unfinished", "search_id": name}
        self.record(build, **begun)
        ending = {"search_id": name, "revision": 2, "outcome": outcome, "complete": complete}
        if error is not None:
            ending["ordinary_report_id"] = self.trial(build, name, error, **subject).report_id
        found = [finding(one) if isinstance(one, str) else dict(one) for one in findings]
        for one in found:
            smallest = self.trial(build, name, 9.0, found_by_search=True, **subject)
            one["report_id"] = smallest.report_id
        return self.record(build, *found, **ending, **subject).report_id

    def report(self, report_id):
        return self.call("GetReport", report_id=report_id)

    def expect(self, report_id):
        """Marks it as a test does that meant it to fail."""
        return self.call("ExpectFailures", request_ids=[self.report(report_id).request_id])

    def kernels(self, **filters):
        return list(self.call("ListKernels", filter=filters, page_size=250).kernels)
