from pathlib import Path

import pytest

from tests.clients import run_client


@pytest.mark.full
def test_chat_clients_and_agent_frameworks_work_as_they_come(texts):
    script = Path(__file__).with_name("chat_clients.py")
    openai = {"OPENAI_BASE_URL": f"{texts.url}/v1", "OPENAI_API_KEY": "unused"}
    assert run_client("python", "-P", script, texts.url, **openai).count("works") == 6
