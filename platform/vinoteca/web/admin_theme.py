"""The admin's name, colours and navigation, as django-unfold takes them."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.templatetags.static import static
from django.urls import reverse_lazy

# Lightness and chroma for each shade of one wine red.
_SHADES = {
    50: "97% .012",
    100: "94% .028",
    200: "89% .056",
    300: "81% .1",
    400: "72% .15",
    500: "62% .18",
    600: "48% .165",
    700: "42% .145",
    800: "36% .12",
    900: "31% .1",
    950: "22% .07",
}


def _static(name: str) -> Callable[[HttpRequest], str]:
    """Lazy, because a static file's URL depends on settings that are still being defined."""
    return lambda request: static(f"registry/{name}")


def _page(title: str, icon: str, app: str, model: str) -> dict[str, Any]:
    return {
        "title": title,
        "icon": icon,
        "link": reverse_lazy(f"admin:{app}_{model}_changelist"),
        "permission": lambda request: request.user.has_perm(f"{app}.view_{model}"),
    }


UNFOLD = {
    "SITE_TITLE": "Vinoteca",
    "SITE_HEADER": "Vinoteca",
    "SITE_SYMBOL": "wine_bar",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": _static("icon.svg")}],
    "LOGIN": {"form": "registry.login_form.SlowedLoginForm"},
    "SHOW_HISTORY": False,
    "STYLES": [_static("admin.css"), _static("live.css")],
    "COLORS": {"primary": {str(shade): f"oklch({tone} 5)" for shade, tone in _SHADES.items()}},
    "SIDEBAR": {
        "navigation": [
            {
                "title": "Registry",
                "items": [
                    {
                        "title": "Dashboard",
                        "icon": "monitoring",
                        "link": reverse_lazy("admin:index"),
                        "active": lambda request: request.path_info == "/admin/",
                    },
                    _page("Models", "deployed_code", "registry", "model"),
                    _page("Versions", "layers", "registry", "version"),
                    _page("Requests", "receipt_long", "registry", "loggedrequest"),
                    _page("Jobs", "manufacturing", "registry", "job"),
                    _page("Machines", "dns", "registry", "replica"),
                    _page("Releases", "rocket_launch", "registry", "release"),
                    _page("History", "history", "registry", "auditentry"),
                    {"title": "REST API", "icon": "api", "link": reverse_lazy("api:page")},
                ],
            },
            {
                "title": "Access",
                "items": [
                    _page("API keys", "key", "registry", "apikey"),
                    _page("Users", "person", "auth", "user"),
                    _page("Groups", "group", "auth", "group"),
                    _page("Webhook", "webhook", "registry", "webhook"),
                ],
            },
        ]
    },
}
