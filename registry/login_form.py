"""Outside the admin package, which needs the admin site, as the site needs this."""

from typing import Any

from django.core.exceptions import ValidationError
from unfold.forms import AuthenticationForm

from registry.services import logins


class SlowedLoginForm(AuthenticationForm):
    """It refuses without a look at the password, so a guess in the pause learns nothing."""

    def clean(self) -> Any:
        # A forwarding header is the client's to invent, so behind a proxy only the name counts.
        caller = self.cleaned_data.get("username", ""), self.request.META.get("REMOTE_ADDR", "")
        if seconds := logins.begin_attempt(*caller):
            raise ValidationError(f"Too many failed logins. Try again in {seconds} s.")
        cleaned = super().clean()
        if self.get_user():
            logins.succeeded(*caller)
        return cleaned
