"""Why the admin refused a page. Django's PermissionDenied carries no reason."""

from typing import Any

from django.apps import apps
from django.http import HttpRequest

# The permission that a page needs, by the last part of its URL name. The default is "change".
_VERBS = {"delete": "delete"} | dict.fromkeys(("add", "pull", "pipeline", "uploaded"), "add")


def why_forbidden(request: HttpRequest) -> str:
    user: Any = request.user
    url_name = (request.resolver_match and request.resolver_match.url_name) or ""
    action = "open this page"
    for model in apps.get_models():
        app, name = model._meta.app_label, model._meta.model_name
        if url_name.startswith(start := f"{app}_{name}_"):
            verb = _VERBS.get(url_name.removeprefix(start), "change")
            if not user.has_perm(f"{app}.view_{name}") and verb == "change":
                verb = "view"
            action = f"{verb} {model._meta.verbose_name_plural}"
            if user.has_perm(f"{app}.{verb}_{name}"):
                return f"You cannot {verb} this {model._meta.verbose_name} here."
    groups = ", ".join(sorted(user.groups.values_list("name", flat=True))) or "none"
    return (
        f"The account {user.get_username()} may not {action}. Its groups: {groups}. "
        "An administrator can give it another group."
    )
