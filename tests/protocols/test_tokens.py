import time

import pytest

from inference.dataplane.access import Access
from inference.dataplane.authorizer import Authorizer
from inference.engine.errors import Forbidden, RateLimited, Unauthorized
from registry.contract import scopes, tokens
from registry.contract.specs import Grant, Snapshot

SNAPSHOT = Snapshot(1, signing_key="a secret")


def check(token, accepted=scopes.CAN_INFER):
    return Access.KEY.check({b"authorization": f"Bearer {token}".encode()}, accepted, SNAPSHOT)


def test_a_token_calls_one_model_for_a_while(monkeypatch):
    token = tokens.issue("a secret", "team/é")
    assert (check(token).covers("team/é"), check(token).covers("team")) == (True, False)
    with pytest.raises(Forbidden):
        check(token, scopes.CAN_BROWSE)
    later = time.time() + tokens.SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(Unauthorized, match="expired"):
        check(token)


def test_a_token_that_we_did_not_sign_is_refused():
    mine, other = (tokens.issue("a secret", name).split(".") for name in "ab")
    spliced = ".".join([*other[:2], mine[2]])
    for token in (spliced, tokens.issue("another", "a"), tokens.PREFIX, f"{tokens.PREFIX}é.é"):
        with pytest.raises(Unauthorized, match="unknown"):
            check(token)


def test_a_key_gets_its_requests_back_evenly(monkeypatch):
    now = [0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    authorizer, grant = (
        Authorizer(Access.KEY, None),
        Grant(scopes=frozenset(), requests_per_minute=6),
    )

    def let_in():
        for count in range(100):
            try:
                authorizer.check_rate(grant)
            except RateLimited as refusal:
                return count, refusal.seconds
        return None

    assert let_in() == (6, 10)
    now[0] = 25
    assert let_in() == (2, 5)
    now[0] = 1000
    assert let_in() == (6, 10)
