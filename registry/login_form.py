"""The login form. It is outside the admin package to avoid a circular import with the site."""

from typing import Any

from django.core.exceptions import ValidationError
from unfold.forms import AuthenticationForm

from registry.services import logins


class SlowedLoginForm(AuthenticationForm):
    """While logins are throttled, the password is not checked, so a guess reveals nothing."""

    def clean(self) -> Any:
        # Clients can forge X-Forwarded-For, so behind a proxy only the username tells them apart.
        caller = self.cleaned_data.get("username", ""), self.request.META.get("REMOTE_ADDR", "")
        if seconds := logins.begin_attempt(*caller):
            raise ValidationError(f"Too many failed logins. Try again in {seconds} s.")
        cleaned = super().clean()
        if self.get_user():
            logins.succeeded(*caller)
        return cleaned
