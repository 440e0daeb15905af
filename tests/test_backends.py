import ssl
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured
from kombu import Connection

from registry.contract.sizes import format_size, parse_size
from tests.server import free_port, run
from vinoteca import backends


def test_a_url_can_come_from_a_file_as_people_save_it(tmp_path, monkeypatch):
    (tmp_path / "url").write_bytes(b"postgresql://me:p%40ss@db:5433/models?sslmode=require\r\n")
    monkeypatch.setenv("DATABASE_URL_FILE", str(tmp_path / "url"))
    config = backends.database(tmp_path)
    assert [config[key] for key in ("PASSWORD", "PORT", "NAME")] == ["p@ss", 5433, "models"]
    assert config["OPTIONS"]["sslmode"] == "require"


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@db/models", "must start with postgres://"),
        ("DATABASE_URL", "postgres://me:hunter2@db", "must look like"),
        ("DATABASE_URL", "postgres://me:hunter2/x@db/models", "percent-encoded"),
        ("DATABASE_URL_FILE", "/no/such/file", "Cannot read DATABASE_URL_FILE"),
        ("DATABASE_URL_FILE", "/dev/null", "is empty"),
        ("REDIS_URL", "hunter2", "must start with redis://"),
        ("REDIS_URL", "redis://:hunter2/x@cache/0", "percent-encoded"),
        ("REDIS_URL", "redis://:a[hunter2]b@cache/0", "percent-encoded"),
        ("REDIS_URL", "redis://cache/abc", "must look like"),
        ("DATABASE_URL", "postgres://me:hunter2@db:abc/models", "must look like"),
        ("VINOTECA_STORAGE", "/mnt/models", "For a shared volume"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=words) as refusal:
        backends.database(Path()), backends.broker(Path()), backends.storage()
    assert "hunter2" not in str(refusal.value)


def test_redis_over_tls_checks_the_servers_certificate(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "rediss://cache/0")
    assert Connection(backends.broker(Path())[0]).ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED


def test_a_database_that_is_not_there_is_one_line_of_error(tmp_path):
    url = f"postgres://me:hunter2@127.0.0.1:{free_port()}/models"
    result = run("list", "--data_dir", tmp_path, DATABASE_URL=url)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "Cannot use the database" in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize("text", ["1.5G", "1536m", "1.5 GiB", "1536Mi", " 1.5gb", "1610612736"])
def test_sizes_are_read_as_people_write_them(text):
    assert format_size(parse_size(text)) == "1.5 GiB"


@pytest.mark.parametrize("text", ["", "0", "-1", "1X", "G", "1e9", "9" * 30, "9999999999T"])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)
