"""Runs programs from the environment that `make test-all` makes for other people's clients."""

import subprocess
from pathlib import Path

from tests.server import environment

CLIENTS = Path(__file__).parents[1] / ".cache/clients"
# These switch off all that the clients would send or fetch by themselves.
QUIET = {
    "no_proxy": "127.0.0.1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
    "OTEL_SDK_DISABLED": "true",
}


def run_client(program, *arguments, **variables):
    done = subprocess.run(
        [CLIENTS / "bin" / program, *arguments],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        env=environment(**QUIET, **variables),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
