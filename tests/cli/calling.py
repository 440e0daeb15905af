"""Runs a command against a server from the test's own process, which saves a start-up."""

import json

from click.testing import CliRunner

from tests.server import KEY
from vinoteca.cli import main


def remote(server, *arguments, key=KEY, input=None):
    variables = {"VINOTECA_URL": server.url, "VINOTECA_API_KEY": key}
    return CliRunner().invoke(
        main, list(map(str, arguments)), input, variables, catch_exceptions=False
    )


def ok(server, *arguments, **options):
    """The command's stdout."""
    done = remote(server, *arguments, **options)
    assert done.exit_code == 0, done.output
    return done.stdout


def data(server, *arguments, **options):
    return json.loads(ok(server, *arguments, "--json", **options))


def refusal(server, *arguments, code=1, **options):
    """The command's stderr."""
    done = remote(server, *arguments, **options)
    assert done.exit_code == code, done.output
    return done.stderr


def rows(text):
    return [line.split() for line in text.splitlines()]
