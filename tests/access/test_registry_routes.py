"""Walks Django's routes, the admin's and the API's, as every kind of caller."""

import json
import re

import pytest
from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.urls import URLResolver, get_resolver, resolve

from registry.contract import tokens
from registry.importers import Incoming
from registry.models import AuditEntry, LoggedRequest, Release, Version
from registry.services import gates, request_log
from registry.services.keys import create_key
from registry.services.optimizations import start_optimization
from registry.services.releases import set_alias
from registry.services.tunings import start_tuning
from registry.services.versions import add_version
from tests import models
from tests.access import table
from tests.registry.conftest import pass_job

_REPLACED = ("/admin/", "/admin/password_change/")  # Ours come before Django's own.
_REGEXES = {"^.+": "{other}", "(?P<url>.*)$": "{other}"}
# Where the body names the model. The source is no repository's id, so nothing is fetched.
_BODIES = {
    "/api/models/": {"name": "new"},
    "/api/pulls/": {"source": "no id", "name": "m"},
    "/api/tunings/": {"model": "m"},
    "/api/evaluations/": {"model": "m", "version": 1, "test_set": "a"},
    "/api/optimizations/": {"model": "m"},
    "/api/shadows/": {"model": "m", "version": 1},
    "/api/rollouts/": {"model": "m", "version": 1},
}


def routes(patterns, prefix="/"):
    for pattern in patterns:
        route = str(pattern.pattern)
        route = "{app}/" if "app_label" in route else _REGEXES.get(route, route)
        route = prefix + re.sub(r"<\w*:?(?:object_id|id)>", "{pk}", route)
        route = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, route)
        else:
            yield route, pattern.callback


def methods(view):
    if not hasattr(view, "cls") or (
        hasattr(view, "__wrapped__") and "Swagger" in view.cls.__name__
    ):
        return ["GET", "POST"]
    return [method for method in view.cls().allowed_methods if method not in ("HEAD", "OPTIONS")]


@pytest.fixture
def ids(db, tmp_path):
    """A row of each kind, by the word that its routes have before the id."""
    files = [Incoming(path.name, path) for path in models.save(models.adder(1), tmp_path)]
    version, job, _ = add_version(name="m", files=files, by="test")
    pass_job(job)
    for alias in ("default", "a"):
        model = set_alias(version.model, alias, {"1": 100}, by="test")
    key, user = create_key(name="k", scopes=["read"], by="test")[0], User.objects.create_user("u")
    shadow = model.shadows.create(version=1, percent=1)
    options = {"stored_options": {}, "stored_previous": {}, "stored_steps": [{"percent": 0}]}
    rollout = model.rollouts.create(
        version=1, shadow=shadow, step_started_at=shadow.created_at, last_traffic=0, **options
    )
    request_log.store([request_log.Entry(b"id", 0, "m", 1, None, "", 200, 0, "")])
    rows = {
        **{"shadows": shadow, "rollouts": rollout, "sets": model.test_sets.create(name="a")},
        **dict.fromkeys(("requests", "loggedrequest"), LoggedRequest.objects.get()),
        "evaluations": gates.queue_evaluation(version, by="test"),
        **{"model": model, "version": version, "job": job, "jobs": job, "r": model},
        **{"apikey": key, "keys": key, "user": user, "users": user},
        "optimizations": start_optimization(model, by="test", test_set="a"),
        "group": Group.objects.create(name="g"),
        "tunings": start_tuning(model, by="test"),
        "release": Release.objects.first(),
        "auditentry": AuditEntry.objects.last(),
    }
    return {word: row.pk for word, row in rows.items()}


@pytest.fixture
def callers(db):
    def key(scope, **limits):
        return create_key(name=f"{scope}{limits}", scopes=[scope], by="test", **limits)[1]

    def login(name):
        user = User.objects.create_user(name, is_staff=True)
        user.groups.set(Group.objects.filter(name=name))
        (client := Client()).force_login(user)
        return {"Cookie": f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}"}

    secrets = {scope: key(scope) for scope in table.SCOPES} | {
        "limited": key("manage", model_names=["other"]),
        "token": tokens.issue(settings.SECRET_KEY, "m"),
        "unknown key": "unknown",
    }
    keys = {name: {"Authorization": f"Bearer {secret}"} for name, secret in secrets.items()}
    return {"nobody": {}} | keys | {name: login(name) for name in table.LOGINS}


def lets_in(client, method, path, headers):
    body, kind = json.dumps(_BODIES.get(path, {})), "application/json"
    if path == "/api/test-sets/":
        body = encode_multipart(BOUNDARY, {"model": "m", "name": "a", "captured": 1})
        kind = MULTIPART_CONTENT
    with transaction.atomic():
        reply = client.generic(
            method, f"{path}?name=m", body, kind, headers={"Cookie": ""} | headers
        )
        transaction.set_rollback(True)  # So that every caller finds the same rows.
    assert reply.status_code < 500
    if path == "/admin/logout/":  # It sends everyone away, but only a login loses its cookie.
        return settings.SESSION_COOKIE_NAME in reply.cookies
    sent_away = reply.status_code == 302 and reply.url.startswith("/admin/login/")
    return reply.status_code not in (401, 403, 404, 405) and not sent_away


@pytest.mark.full
def test_every_route_of_the_admin_and_the_api_lets_in_just_whom_the_table_says(
    client, ids, callers
):
    assert callers.keys() == table.ANYONE
    found = {}
    for route, view in dict(routes(get_resolver().url_patterns)).items():
        word = re.search(r"(\w+)/({content_type_id}/)?{pk}", route)
        path = route.format(
            **{"name": "m", "number": 1, "alias": "a", "app": "registry", "other": "no/such/"},
            **{
                "file": Version.objects.get().entry,
                "content_type_id": 1,
                "pk": word and ids[word[1]],
            },
        )
        assert path in _REPLACED or resolve(path).func is view, route
        for method in methods(view):
            found[f"{method} {route}"] = {
                name for name, headers in callers.items() if lets_in(client, method, path, headers)
            }
    expected = table.API | table.ADMIN
    assert found.keys() == expected.keys()
    assert {route: who for route, who in found.items() if who != expected[route]} == {}
