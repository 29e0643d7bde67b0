"""The Helm chart and the compose file, as far as that goes with no cluster or Docker engine."""

import json
import re
import ssl
from pathlib import Path

import pytest

from support.certificates import Authority
from support.programs import ROOT, cli, fetch, run

CHART = ROOT / "deploy/helm/precision"


@pytest.mark.parametrize("values", ["mutualTls=true", "insecure=true,autoscaling.enabled=false"])
def test_the_chart_lints(values):
    done = run("helm", "lint", "--strict", CHART, "--set", f"serviceMonitor.enabled=true,{values}")
    assert "0 chart(s) failed" in done.stdout


def test_the_chart_has_each_part_and_its_flags_start_a_server(serve, files):
    values = "serviceMonitor.enabled=true,policy[0].name=all,policy[0].criteria.standard=torch"
    values += ",metricsBranches={main,release/*}"
    text = run("helm", "template", "farm", CHART, "--set", values).stdout
    kinds = "ConfigMap Deployment HorizontalPodAutoscaler PersistentVolumeClaim PodDisruptionBudget"
    assert set(re.findall(r"^kind: (\w+)", text, re.M)) == {
        *kinds.split(),
        "Service",
        "ServiceMonitor",
    }
    assert f"precision:{cli('--version').stdout.split()[1]}" in text

    authority = Authority(files, "ours")
    cert, key = authority.issue("server")
    mounted = {
        "policy/policy.json": json.loads(re.search(r"policy.json: (.*)", text)[1]),
        "tls/tls.crt": cert.read_text(),
        "tls/tls.key": key.read_text(),
        "tokens/tokens": "read,submit secret",
    }
    for name, content in mounted.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    server = serve(*re.findall(r'- "?(--[^"\n]*)', text.replace("/etc/precision/", "")))
    check = ("check", "golden.npy", "golden.npy", "--tls-ca", authority.cert)
    assert "policy entry: all" in server.cli(*check, env={"PRECISION_TOKEN": "secret"}).stdout
    for branch in ("release/4", "fork:main"):
        server.cli(*check, "--branch", branch, env={"PRECISION_TOKEN": "secret"})
    trust = ssl.create_default_context(cafile=authority.cert)
    metrics = fetch(f"https://{server.http}/metrics", {"Authorization": "Bearer secret"}, trust)[1]
    assert 'precision_other_branch_checks_total{project="",verdict="pass"} 1\n' in metrics


def test_the_compose_file_resolves_and_publishes_on_loopback():
    done = run("docker-compose", "-f", ROOT / "deploy/compose.yaml", "config", "--format", "json")
    services = json.loads(done.stdout)["services"]
    assert set(services) == {"precision", "prometheus", "grafana"}
    for service in services.values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        binds = [volume for volume in service["volumes"] if volume["type"] == "bind"]
        assert all(Path(volume["source"]).is_dir() for volume in binds)
