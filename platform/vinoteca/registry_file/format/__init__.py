"""The registry file's format. Nothing here needs a registry."""
