"""The alert rules: Prometheus's own tool runs them, on series that a real server exports."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from inference.dataplane.records import INFERENCE_METHODS
from tests import models
from tests.cluster.compose import program
from tests.server import wait_for

ROOT = Path(__file__).parents[2]
FILE = ROOT / "deploy/prometheus/alerts.yml"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load(FILE.read_text("utf-8"))["groups"]
    for rule in group["rules"]
}

CALL = '{api="KServe",interface="REST",method="ModelInfer",name="m",version="1"}'
ANSWERED, REFUSED = f"ovms_requests_success{CALL}", f"ovms_requests_fail{CALL}"
WANTED, LOADED = (f'vinoteca_{word}_versions{{name="m"}}' for word in ("wanted", "loaded"))
COPIES = 'vinoteca_model_replicas{name="m",version="1",device="CPU"}'
LIVE, LOST = (f'vinoteca_workers{{status="{word}"}}' for word in ("live", "lost"))
QUEUED, RUNNING, FAILED = (f'vinoteca_jobs{{state="{s}"}}' for s in ("queued", "running", "failed"))
FREE, SIZE = (f'vinoteca_disk_{word}_bytes{{folder="data"}}' for word in ("free", "size"))
UP, DATABASE, LAG = "up{}", "vinoteca_database_up{}", "vinoteca_revision_lag{}"

HEALTHY = {
    **{UP: 1, DATABASE: 1, LAG: 0, WANTED: 1, LOADED: 1, COPIES: 1, LIVE: 1, LOST: 0},
    **{QUEUED: 0, RUNNING: 0, FAILED: 0, FREE: 11 << 30, SIZE: 100 << 30},
    **{ANSWERED: "0+91", REFUSED: "0+9"},  # They grow by so much in a minute.
}
GONE = dict.fromkeys(HEALTHY)
# What differs from health on each of two servers, and the only alerts that may then fire.
CASES = [
    ({}, {}, []),
    (GONE | {UP: 0}, {}, ["ServerDown"]),
    (GONE, GONE, ["NotScraped"]),
    ({LOADED: 0, COPIES: None}, {}, ["ModelDown"]),
    ({LOADED: 0}, {}, ["ModelBehind"]),
    ({WANTED: 0, LOADED: 0, COPIES: None}, {}, []),  # It loads on demand.
    ({REFUSED: "0+12"}, {}, ["RequestsFailing"]),
    ({REFUSED.replace("ModelInfer", "ModelReady"): "0+500"}, {}, []),
    (*[{ANSWERED: 0, REFUSED: 0}] * 2, []),
    (
        dict.fromkeys([LAG, LIVE, LOST, QUEUED, RUNNING, FAILED]) | {DATABASE: 0},
        {},
        ["DatabaseDown"],
    ),
    ({LAG: 3}, {}, ["RevisionLag"]),
    (*[{LIVE: 0, QUEUED: 1}] * 2, ["NoWorker"]),
    (*[{LOST: 1}] * 2, ["WorkerLost"]),
    (*[{QUEUED: 1}] * 2, ["JobsStuck"]),
    (*[{QUEUED: 5, RUNNING: 1}] * 2, []),
    (*[{FAILED: 1}] * 2, ["JobFailed"]),
    ({FREE: 9 << 30}, {}, ["DiskLow"]),
    ({FREE: 200 << 20}, {}, ["DiskLow", "DiskFull"]),
]


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scenario(first, second, alerts):
    series = [
        {
            "series": name.replace("{", f'{{job="vinoteca",instance="{instance}",'),
            "values": f"{value}x20",
        }
        for instance, changes in (("a", first), ("b", second))
        for name, value in (HEALTHY | changes).items()
        if value is not None
    ]
    once_each = [{"labels": f'{{alertname="Vinoteca{name}"}}', "value": 1} for name in alerts]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "name": f"{first} and {second}",
        "interval": "1m",
        "input_series": series,
        "promql_expr_test": [
            {"expr": firing, "eval_time": "0m", "exp_samples": []},  # One bad scrape pages nobody.
            {"expr": firing, "eval_time": "20m", "exp_samples": once_each},
        ],
    }


@pytest.mark.full
def test_each_fault_fires_its_own_alert_once_and_health_fires_none(tmp_path):
    assert f"{len(RULES)} rules found" in promtool("check", "rules", "--lint-fatal", FILE)
    assert {f"Vinoteca{name}" for *_, alerts in CASES for name in alerts} == RULES.keys()
    tests = {"rule_files": [str(FILE)], "tests": [scenario(*case) for case in CASES]}
    (tmp_path / "cases.yml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", tmp_path / "cases.yml")


def test_every_rule_has_advice_and_is_in_the_manual():
    row = r"^\| `(Vinoteca\w+)` \| (\w+) \|.*\| (\d+) min \|$"
    listed = re.findall(row, (ROOT / "docs/metrics.md").read_text("utf-8"), re.MULTILINE)
    assert listed == [
        (name, rule["labels"]["severity"], rule["for"].removesuffix("m"))
        for name, rule in RULES.items()
    ]
    for rule in RULES.values():
        assert rule["annotations"]["summary"] and rule["annotations"]["advice"]
        for methods in re.findall(r'method=~"(.*?)"', rule["expr"]):
            assert set(methods.split("|")) == INFERENCE_METHODS


def test_a_server_exports_every_series_that_a_rule_names(server, name, tmp_path):
    def exported(family, matchers):
        wanted = re.findall(r'(\w+)=~?"(.*?)"', matchers.replace('name="m"', f'name="{name}"'))
        return any(
            all(re.fullmatch(value, labels.get(label, "")) for label, value in wanted)
            for found, labels in samples
            if found == family
        )

    server.serve(name, models.save(models.adder(1), tmp_path))
    wait_for(lambda: server.metric("vinoteca_workers", status="live") == 1)
    # Without its types, the parser leaves a counter's name as Prometheus does.
    text = re.sub(r"(?m)^#.*\n", "", server.http.get("/metrics").text)
    samples = [
        (sample.name, sample.labels | {"job": "vinoteca"})
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    ]
    named = " ".join([*(rule["expr"] for rule in RULES.values()), *HEALTHY])
    selectors = set(re.findall(r"((?:vinoteca|ovms)_\w+)(\{.*?\})?", named))
    assert len(selectors) > len(HEALTHY)
    assert [each for each in selectors if not exported(*each)] == []
    assert server.metric("vinoteca_database_up") == 1
    assert server.metric("vinoteca_loaded_versions", name=name) == 1
