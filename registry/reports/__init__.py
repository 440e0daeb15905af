"""Read-only views of the registry, for the admin and the API."""
