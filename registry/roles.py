"""The three built-in groups. The admin, the API and the WebSocket all check their permissions."""

from typing import Any

_VIEWER = {
    f"registry.view_{name}"
    for name in ("model", "version", "job", "auditentry", "release", "replica", "worker")
} | {"registry.view_loggedrequest"}
_OPERATOR = _VIEWER | {
    *("registry.add_model", "registry.change_model", "registry.call_model"),
    *("registry.add_version", "registry.delete_version", "registry.view_bodies"),
}
_ADMINISTRATOR = _OPERATOR | {
    *("registry.delete_model", "registry.view_webhook", "registry.change_webhook"),
    *(f"registry.{verb}_apikey" for verb in ("view", "add", "delete")),
    *(
        f"auth.{verb}_{name}"
        for verb in ("view", "add", "change", "delete")
        for name in ("user", "group")
    ),
}
ROLES = {"viewer": _VIEWER, "operator": _OPERATOR, "administrator": _ADMINISTRATOR}


def provide_groups(**_: Any) -> None:
    """Runs after every migration, so that the groups get the permissions that a release adds."""
    from django.contrib.auth.models import Group, Permission

    known = Permission.objects.values_list("content_type__app_label", "codename", "pk")
    ids = {f"{app}.{codename}": pk for app, codename, pk in known}
    for name, permissions in ROLES.items():
        group, _created = Group.objects.get_or_create(name=name)
        wanted = {ids[each] for each in permissions if each in ids}
        # Even adding nothing takes the write lock, which a restart must not need.
        if missing := wanted.difference(group.permissions.values_list("pk", flat=True)):
            group.permissions.add(*missing)
