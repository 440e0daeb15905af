"""Installs and starts what Vinoteca is compared with."""
