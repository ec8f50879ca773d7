"""Prometheus's own tool judges the metrics and the alert rules."""

import json
import re
from pathlib import Path

from tests.e2e.web import Client
from tests.lab.shell import run

ALERTS = Path(__file__).parents[2] / "deploy/prometheus/alerts.yml"

# For each alert, series as they are in health, and series that must raise it.
CASES = {
    "FirstfaultCollectorDown": {'up{job="firstfault-collector"}': ("1x60", "0x60")},
    "FirstfaultDatabaseFailing": {"firstfault_collector_ready": ("1x60", "0x60")},
    "FirstfaultNoAgents": {
        'firstfault_collector_connected_agents{instance="a"}': ("0x60", "0x60"),
        'firstfault_collector_connected_agents{instance="b"}': ("3x60", "0x60"),
        "firstfault_collector_nodes": ("3x60", "3x60"),
    },
    "FirstfaultNotificationsStuck": {
        "firstfault_collector_notification_wait_seconds": ("5x60", "0+60x60")
    },
    "FirstfaultNotificationsFailed": {
        'firstfault_collector_notification_attempts_total{outcome="failed"}': ("1x60", "0x9 1x50")
    },
    "FirstfaultRecordsLost": {"firstfault_collector_lost_records_total": ("9x60", "0+1x60")},
    "FirstfaultCredentialsRefused": {
        "firstfault_collector_refused_credentials_total": ("0x50 20x9", "0+12x60")
    },
    "FirstfaultAgentDown": {'up{job="firstfault-agent"}': ("1x60", "0x60")},
    "FirstfaultAgentDisconnected": {"firstfault_agent_connected": ("1x55 0x4", "0x60")},
    "FirstfaultAgentBlind": {"firstfault_agent_blind": ("0x60", "1x60")},
    "FirstfaultSourceUnhealthy": {
        'firstfault_agent_source_healthy{source="ebpf"}': ("1x60", "0x60"),
        "firstfault_agent_blind": ("0x60", "0x60"),
    },
}


def samples(text):
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))


def test_promtool_accepts_the_metrics_which_hold_all_that_the_rules_use(pipeline):
    collector, agent = Client(), Client(port=7420)
    pipeline.collector()
    idle = samples(collector.get("/metrics").text)
    pipeline.agent("node-1", "--metrics", "127.0.0.1:7420")
    pipeline.wait_for_state("node-1", "current")
    pipeline.log("node-1", "a", range(3))
    pipeline.log("node-1", "b", range(1))
    pipeline.expect({"a": 3, "b": 1})

    texts = [client.get("/metrics").text for client in (collector, agent)]
    for text in texts:
        run("promtool", "check", "metrics", stdin=text)
    busy = samples(texts[0])
    assert busy.keys() == idle.keys(), "nodes and incidents must add no series"
    assert busy['firstfault_collector_incidents{state="open",severity="critical"}'] == "2"
    assert busy["firstfault_collector_connected_agents"] == "1"
    assert busy["firstfault_collector_nodes"] == "1"
    served = {series.split("{")[0] for text in texts for series in samples(text)}
    assert set(re.findall(r"firstfault_\w+", ALERTS.read_text())) <= served
    for client in (collector, agent):
        assert [client.get(path).status for path in ("/healthz", "/readyz")] == [200, 200]


def test_with_its_database_down_the_collector_is_alive_and_says_it_is_not_ready(pipeline):
    pipeline.collector("--database", "postgres://nobody@127.0.0.1:5999/none")
    client = Client()
    assert [client.get(path).status for path in ("/healthz", "/readyz", "/")] == [200, 503, 503]
    assert samples(client.get("/metrics").text)["firstfault_collector_ready"] == "0"


def test_each_alert_fires_on_its_fault_and_not_in_health(tmp_path):
    run("promtool", "check", "rules", ALERTS)
    assert re.findall(r"alert: (\w+)", ALERTS.read_text()) == list(CASES)
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": it[fires]} for name, it in series.items()],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})',
                    "eval_time": "60m",
                    "exp_samples": [{"labels": "{}", "value": 1}] * fires,
                }
            ],
        }
        for alert, series in CASES.items()
        for fires in (False, True)
    ]
    file = tmp_path / "tests.json"
    file.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    run("promtool", "test", "rules", file)
