import re
import uuid

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.admin.model_pages.forms import SettingsForm
from registry.contract.shapes import ANY
from registry.contract.specs import ModelInfo, Signature, TensorSpec
from registry.models import ApiKey, AuditEntry, Job, Model, Release, Version
from registry.services import jobs
from registry.services.keys import create_key
from registry.services.models import update_model
from tests.registry.conftest import MARKUP, report


def form_as_shown(model, **edits):
    values = {field.name: field.value() for field in SettingsForm(instance=model)} | edits
    return {
        name: value for name, value in values.items() if value is not False and value is not None
    }


def save(client, model, **edits):
    return client.post(f"/admin/registry/model/{model.pk}/change/", form_as_shown(model, **edits))


def test_every_page_renders_and_keeps_markup_as_text(admin_client, upload):
    model = upload(1, passes=True).version.model
    named = Signature((TensorSpec(MARKUP, "FP32", (ANY,)),), (TensorSpec(MARKUP, "FP32", (ANY,)),))
    odd = jobs.claim(upload(3).job.pk, worker="w")
    jobs.succeed(odd, settings=model.settings, info=ModelInfo(signature=named, warning=MARKUP))
    report("r", Version.objects.first(), state="serving", device=MARKUP)
    version, job, _ = upload(2)
    claimed = jobs.claim(job.pk, worker=MARKUP)
    claimed.log = MARKUP
    jobs.fail(claimed, error=MARKUP)
    update_model(model, by=MARKUP, description=MARKUP)
    key = create_key(name=MARKUP, scopes=["read"], by=MARKUP)[0]
    objects = [
        *Version.objects.all(),
        model,
        job,
        key,
        AuditEntry.objects.first(),
        *User.objects.all(),
    ]

    pages = ["/", "/api/", "/admin/auth/group/add/", f"/admin/registry/model/add/?name={MARKUP}"]
    pages.append(f"/admin/registry/model/pull/?source={MARKUP}")
    base = f"/admin/registry/model/{model.pk}"
    pages += [f"{base}/compare/", f"{base}/alias/?alias={MARKUP}", "/admin/registry/release/"]
    for item in objects:
        base = f"/admin/{item._meta.app_label}/{item._meta.model_name}/"
        pages += [base, f"{base}?q=m", f"{base}{item.pk}/change/"]
        if item in (model, version, key):
            pages.append(f"{base}{item.pk}/delete/")
    for page in pages:
        response = admin_client.get(page, follow=True)
        assert response.status_code == 200, page
        assert MARKUP not in response.text, page
    assert "Version 3 failed: &lt;img" in admin_client.get("/admin/registry/model/").text


def test_an_empty_install_invites_an_upload(admin_client):
    assert "Upload your first model" in admin_client.get("/", follow=True).text


def test_settings_are_typed_without_json_quotes(admin_client, upload):
    model = upload(passes=True).version.model
    edits = {"shape": "(1,4)", "layout": '{"x": "NC"}', "model_version_policy": "Latest 2"}
    assert save(admin_client, model, **edits).status_code == 302
    model.refresh_from_db()
    assert (model.shape, model.layout) == ("(1,4)", {"x": "NC"})
    assert model.model_version_policy == {"latest": {"num_versions": 2}}
    assert Job.objects.unfinished().count() == 1

    save(admin_client, model, shape="", layout="")
    model.refresh_from_db()
    assert (model.shape, model.layout) == (None, None)


def test_saving_without_a_change_reloads_nothing(admin_client, upload):
    assert save(admin_client, upload(passes=True).version.model).status_code == 302
    assert not Job.objects.unfinished().exists()


@pytest.mark.parametrize(
    ("field", "text", "says"),
    [
        ("shape", "(1,a)", "is not a size"),
        ("shape", "{x: 1}", "not valid JSON"),
        ("plugin_config", '"fast"', "Give an object"),
        ("model_version_policy", "newest", "Write &#x27;latest&#x27;"),
        ("model_version_policy", "7", "nothing to serve"),
    ],
)
def test_a_bad_setting_stays_in_the_form(admin_client, upload, field, text, says):
    response = save(admin_client, upload(passes=True).version.model, **{field: text})
    assert says in response.text
    assert not Job.objects.unfinished().exists()


def test_reload_takes_a_post_and_the_right_to_change(admin_client, client, upload):
    model = upload(passes=True).version.model
    url = f"/admin/registry/model/{model.pk}/reload/"
    viewer = User.objects.create_user("viewer", is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_model"))
    client.force_login(viewer)
    assert client.get(f"/admin/registry/model/{model.pk}/change/").status_code == 200
    assert client.post(url).status_code == 403
    assert admin_client.get(url).status_code == 405
    assert not Job.objects.unfinished().exists()

    assert admin_client.post(url).status_code == 302
    assert Job.objects.unfinished().get().created_by == "admin"


def test_models_and_versions_can_be_deleted(admin_client, upload):
    first, second = upload(1, passes=True).version, upload(2, passes=True).version
    admin_client.post(f"/admin/registry/version/{second.pk}/delete/", {"post": "yes"})
    assert list(Version.objects.all()) == [first]
    admin_client.post(f"/admin/registry/model/{first.model_id}/delete/", {"post": "yes"})
    assert not Model.objects.exists()


@pytest.mark.parametrize("field", ["_saveasnew", "_addanother", "_popup", "shown_kinds"])
def test_no_change_form_fails_on_a_field_that_it_did_not_offer(admin_client, upload, field):
    version, job, _ = upload(passes=True)
    key = create_key(name="k", scopes=["read"], by="t")[0]
    others = [each.objects.first() for each in (AuditEntry, Release, User, Group)]
    for item in (version.model, version, job, key, *others):
        url = f"/admin/{item._meta.app_label}/{item._meta.model_name}/{item.pk}/change/"
        for form in ({}, form_as_shown(version.model)):
            assert admin_client.post(url, form | {field: "1"}).status_code < 500
    assert Model.objects.get() == version.model


def test_a_model_cannot_be_saved_as_new(admin_client, upload):
    refused = save(admin_client, upload(passes=True).version.model, _saveasnew="1")
    assert (refused.status_code, "Upload one instead" in refused.text) == (400, True)


def test_a_new_key_is_shown_once(admin_client):
    response = admin_client.post("/admin/registry/apikey/add/", {"name": "ci", "scopes": "publish"})
    secret = re.search(r"vino_[\w-]{40,}", response.text)[0]
    key = ApiKey.objects.get()
    assert (key.scopes, key.prefix) == (["publish"], secret[:11])
    assert secret not in admin_client.get(f"/admin/registry/apikey/{key.pk}/change/").text


@pytest.mark.parametrize("page", ["/admin/", "/admin/registry/model/", "/api/models/?limit=1000"])
def test_a_list_makes_as_many_queries_for_a_thousand_models_as_for_ten(admin_client, upload, page):
    def queries(total):
        numbers = range(Model.objects.count(), total)
        added = Model.objects.bulk_create(
            Model(name=f"m{number}", aliases={"a": {"1": 100}}) for number in numbers
        )
        Version.objects.bulk_create(
            Version(**columns | {"id": None, "folder": uuid.uuid4(), "model_id": model.pk})
            for model in added
        )
        with CaptureQueriesContext(connection) as captured:
            assert "m9" in admin_client.get(page).text or total > 10
        return len(captured)

    columns = Version.objects.values().get(pk=upload(passes=True).version.pk)
    assert queries(10) == queries(1000)


def test_a_form_changes_only_the_settings_that_it_showed(admin_client, upload):
    model = upload(passes=True).version.model
    shown = form_as_shown(model, shown_kinds="generation", chat_template="a\r\n b\r\n")
    del shown["dynamic_batching"]  # As a browser leaves out a box that is not there, or not ticked.
    admin_client.post(f"/admin/registry/model/{model.pk}/change/", shown)
    model.refresh_from_db()
    assert (model.chat_template, model.dynamic_batching) == ("a\n b\n", True)
