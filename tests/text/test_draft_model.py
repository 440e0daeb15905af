"""A draft model's life on a real server."""

import re

import pytest

from tests import language_models
from tests.kinds.test_prompt_lookup import EXACT
from tests.server import wait_for


@pytest.mark.full
def test_a_model_follows_its_draft_and_outlives_it(server, name, tmp_path):
    small, admin = f"{name}-small", server.log_in()

    def complete():
        body = {"model": name, "prompt": "hello", "temperature": 0, "max_tokens": 40}
        return server.http.post("/v1/completions", json=body).json()["choices"][0]["text"]

    def page_says(words):
        return wait_for(lambda: words in admin.get(link).text, pause=0.1)

    model = [language_models.babbler(tmp_path / "m.gguf")]
    alone = server.serve(name, model, draft_model=small, plugin_config=EXACT)
    listing = admin.get("/admin/registry/model/", params={"q": name}).text
    link = re.search(r'href="(/admin/registry/model/\d+/change/)', listing)[1]
    expected = complete()
    page_says("No model of that name has a live version")

    server.api.post("models/", json={"name": small, "enabled": False}).raise_for_status()
    server.upload(small, language_models.drafter(tmp_path / "draft")).raise_for_status()
    page_says(f"has version 1 of {small} as its draft")
    assert server.servables(name)[0]["memory"] > alone["memory"]
    assert complete() == expected
    guessed = server.metric("vinoteca_draft_tokens", name=name)
    accepted = server.metric("vinoteca_draft_accepted_tokens", name=name)
    assert 0 < accepted < guessed
    page_says(f"has accepted {round(100 * accepted / guessed)}% of the guesses")

    server.api.delete(f"models/{small}/").raise_for_status()
    assert complete() == expected
    page_says("runs without its draft model")
    assert complete() == expected
