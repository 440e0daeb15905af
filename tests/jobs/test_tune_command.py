from importlib import import_module
from unittest.mock import Mock

from click.testing import CliRunner


def test_a_winner_that_the_config_file_only_partly_decides_names_both_steps(monkeypatch):
    command, registry = import_module("vinoteca.cli.tune"), Mock()
    registry.tune.return_value = {"id": 1}
    registry.tuning.return_value = {"state": "succeeded", "trials": [], "summary": "Faster."} | {
        "winner": {"nireq": 2, "max_batch_size": 8},
        "for_config_file": {"nireq": 2},
    }
    monkeypatch.setattr(command, "connect", lambda *_: registry)
    monkeypatch.setattr("vinoteca.cli.following.signal", Mock())
    output = CliRunner().invoke(command.tune, ["m"]).output
    assert 'config file: {"nireq": 2}' in output and "Then press Apply" in output
