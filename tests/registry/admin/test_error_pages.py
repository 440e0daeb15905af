"""Every refusal and failure of Django's says why, as a page or as JSON."""

import pytest
from django.contrib.auth.models import Group
from django.db import OperationalError
from django.test import Client
from django.urls import path
from django.utils.html import escape

from tests.registry.conftest import MARKUP
from vinoteca import urls
from vinoteca.urls import handler500  # noqa: F401


def failing(request, kind):
    raise {"bug": KeyError, "outage": OperationalError}[kind]("a secret")


urlpatterns = [path("admin/x/<kind>/", failing), path("api/x/<kind>/", failing), *urls.urlpatterns]


def says(reply, status, reason):
    assert (reply.status_code, 'id="error-page"' in reply.text) == (status, True)
    assert escape(reason) in reply.text


def test_a_refusal_names_what_the_account_may_not_do(client, django_user_model, upload):
    model = f"/admin/registry/model/{upload().version.model_id}"
    user = django_user_model.objects.create_user("guest", is_staff=True)
    user.groups.set(Group.objects.filter(name="viewer"))
    client.force_login(user)
    says(client.get("/admin/registry/model/pull/"), 403, "guest may not add models")
    says(client.get(f"{model}/delete/"), 403, "guest may not delete models")
    says(client.post(f"{model}/reload/"), 403, "guest may not change models")


def test_other_refusals_have_their_reasons(admin_client, upload):
    model = f"/admin/registry/model/{upload().version.model_id}"
    says(admin_client.get("/admin/registry/job/add/"), 403, "You cannot add this job here")
    says(admin_client.get(f"/admin/{MARKUP}/"), 404, f"There is nothing at /admin/{MARKUP}/")
    says(admin_client.get("/admin/registry/job/?_to_field=log"), 400, "log cannot be referenced")
    says(admin_client.post(f"{model}/change/", {"_saveasnew": 1}), 400, "cannot be saved as new")
    says(reply := admin_client.get(f"{model}/rollback/"), 405, "belongs to a button")
    assert reply["Allow"] == "POST"


def test_a_refused_login_form_points_to_the_cause(db):
    client = Client(enforce_csrf_checks=True)
    says(client.post("/admin/login/"), 403, "The browser sent no cookie")
    reply = client.post("/admin/login/", headers={"Origin": "https://models.example"})
    says(reply, 403, "came from https://models.example, but")
    assert "--public_url" in reply.text


def test_outside_the_admin_only_a_browser_gets_a_page(client):
    assert client.post("/chat/completions").json()["code"] == "route_not_found"
    says(client.get("/models", headers={"Accept": "text/html"}), 404, "nothing at /models")


@pytest.mark.urls(__name__)
@pytest.mark.parametrize(
    ("kind", "status", "reason"),
    [("bug", 500, "Its log has the cause"), ("outage", 503, "database is not answering")],
)
def test_a_failure_is_shown_without_the_database(
    admin_client, django_assert_num_queries, kind, status, reason
):
    admin_client.raise_request_exception = False
    with django_assert_num_queries(0):
        says(page := admin_client.get(f"/admin/x/{kind}/"), status, reason)
    assert "a secret" not in page.text
    assert reason in admin_client.get(f"/api/x/{kind}/").json()["error"]
