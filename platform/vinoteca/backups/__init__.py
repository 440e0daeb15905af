"""Backups of the registry, and restores from them.

A backup is a zip of an embedded data folder, whichever database and storage it came from. So the
migrations that upgrade a data folder also upgrade a backup, and no release needs a converter.
"""
