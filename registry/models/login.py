from django.db import models


class LoginAttempts(models.Model):
    """Logins in a row that have not succeeded, for one user name from one address."""

    # Hashed, since people type their password as the user name by mistake.
    digest = models.CharField(max_length=64, unique=True)
    count = models.PositiveIntegerField(default=0)
    last_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "login attempts"

    def __str__(self) -> str:
        return f"{self.count} attempts"
