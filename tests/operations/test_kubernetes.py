from pathlib import Path

import pytest
import yaml

from vinoteca.cli import main

FOLDER = Path(__file__).parents[2] / "deploy/kubernetes"


def pod(name):
    deployment = next(yaml.safe_load_all((FOLDER / f"{name}.yaml").read_text("utf-8")))
    return deployment["spec"]["template"]["spec"]


def options(name):
    command, *flags = pod(name)["containers"][0]["args"]
    return main.commands[command].make_context(command, flags).params


def test_a_new_server_takes_traffic_only_once_every_model_serves():
    probe = pod("server")["containers"][0]["startupProbe"]
    assert options("server")["strict_readiness"]
    assert probe["httpGet"]["path"] == "/v2/health/ready"


def test_a_server_has_time_to_finish_its_requests():
    _, pause = pod("server")["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]
    needed = int(pause) + options("server")["drain_seconds"] + options("server")["grace_seconds"]
    assert pod("server")["terminationGracePeriodSeconds"] > needed


@pytest.mark.parametrize("name", ["server", "worker"])
def test_a_services_variables_are_not_taken_for_settings(name):
    assert pod(name)["enableServiceLinks"] is False


def test_the_workers_probe_reads_the_file_that_it_writes():
    probe = pod("worker")["containers"][0]["readinessProbe"]["exec"]["command"]
    assert str(options("worker")["heartbeat_file"]) in probe[-1].split()
