"""The product's own settings, on a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

from vinoteca import data_dir

for _name in [
    name for name in os.environ if name.startswith(("VINOTECA_", "DATABASE_URL", "REDIS_URL"))
]:
    del os.environ[_name]
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["VINOTECA_DATA_DIR"] = tempfile.mkdtemp(prefix="vinoteca-tests-")
atexit.register(shutil.rmtree, os.environ["VINOTECA_DATA_DIR"], ignore_errors=True)
data_dir.create_subfolders(data_dir.locate())

from vinoteca.settings import *  # noqa: E402, F403

SECRET_KEY = "for tests"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # For speed.
