"""Stores this release's data folder, backup and list of what it offers, to test later ones on.

Run `python -m tests.data.freeze` for each release. Never make a published release's file again.
"""

import json
import os
import re
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import django

from tests import encoders, language_models, models
from tests.data.frozen import FOLDER, GATE, PROVENANCE, ZEROS
from tests.hub import Hub
from tests.ovms import files
from tests.server import PASSWORD, Server, run, tensor, wait_for
from vinoteca import __version__, data_dir


def freeze(root):
    kept, work = root / "kept", root / "work"
    data, database = kept / "data", kept / "data" / data_dir.DATABASE
    files.put(work / "listed/1", models.adder(7))
    config = files.write(work, {"name": "listed", "base_path": "listed", "nireq": 1})
    with (
        closing(Hub()) as hub,
        Server(data, "--config_path", config, HF_ENDPOINT=hub.url, HF_TOKEN="none") as server,
    ):
        add_releases(server, work)
        add_other_kinds(server, hub, work)
        facts = add_quality(server) | add_people(server, database)
        (kept / "facts.json").write_text(json.dumps(facts))
    late = models.save(models.adder(9), work)  # With no worker, its job stays queued.
    command(data, "add", "late", *late)

    anonymise(database, root)
    command(data, "backup", kept / "backup.zip")
    for name in ("cache", "broker", "locks"):  # They are large, and hold this machine's names.
        shutil.rmtree(data / name)
    with tarfile.open(target := FOLDER / f"{__version__}.tar.xz", "w:xz") as archive:
        nobody = {"uid": 0, "gid": 0, "uname": "", "gname": ""}
        archive.add(kept, ".", filter=lambda each: each.replace(**nobody, deep=False))
    print(f"Wrote {target}, of {target.stat().st_size:,} bytes.")


def command(data, *arguments):
    result = run(*arguments, "--data_dir", data)
    assert result.returncode == 0, result.stderr


def add_releases(server, work):
    settings = {"shape": "(-1,4)", "max_batch_size": 8, "plugin_config": {"NUM_STREAMS": 1}}
    settings |= {"description": "Añade un número.", "keep_previous": True}
    server.api.post("models/", json={"name": "adder", **settings}).raise_for_status()
    for amount in (1, 2, 3):
        server.serve("adder", models.save(models.adder(amount), work))
    broken = models.linear_onnx(work / "broken.onnx", operation="NoSuchOperation")
    assert server.add("adder", [broken])["state"] == "failed"
    for alias, to in [("default", {1: 1}), ("default", {2: 1}), ("canary", {2: 60, 3: 40})]:
        server.api.put(f"models/adder/aliases/{alias}/", json={"versions": to}).raise_for_status()

    first = files.node("first", "adder", x="request.x", keys={"version": 3})
    twice = files.pipeline(first, files.node("second", "adder", x="first.y"), y="second.y")
    server.api.put("pipelines/twice/", json=twice).raise_for_status()

    started = server.api.post("tunings/", json={"model": "adder", "budget_seconds": 1})
    route = f"tunings/{started.raise_for_status().json()['id']}/"
    wait_for(lambda: server.api.get(route).json()["state"] == "succeeded")
    server.predict("adder", ZEROS)  # For the dashboard's traffic.


def add_other_kinds(server, hub, work):
    hub.publish("team/linear", models.linear_onnx(work / "hub/model.onnx").parent)
    server.api.post("pulls/", json={"source": "team/linear"}).raise_for_status()
    assert server.settled("models/team/linear/")["serving"] == [1]
    server.serve("embedder", encoders.embedder(work / "embedder"), pooling="CLS")
    talker = language_models.stutterer(work / "talker.gguf")
    server.serve("talker", [talker], load_on_demand=True, max_tokens_limit=3)


def add_quality(server):
    server.api.patch("models/adder/versions/2/", json=PROVENANCE).raise_for_status()
    request = {"inputs": [tensor("x", ZEROS)]}
    file = {"files": ("golden.jsonl", json.dumps({"request": request, "expected": [[2] * 4]}))}
    server.api.post(
        "test-sets/", data={"model": "adder", "name": "golden"}, files=file
    ).raise_for_status()
    order = {"model": "adder", "version": 3}
    evaluation = (
        server.api.post("evaluations/", json=order | {"test_set": "golden"})
        .raise_for_status()
        .json()["id"]
    )
    wait_for(lambda: server.api.get(f"evaluations/{evaluation}/").json()["state"] == "succeeded")
    shadow = (
        server.api.post("shadows/", json=order | {"percent": 100}).raise_for_status().json()["id"]
    )
    server.change("adder", capture_percent=100, gate=GATE)
    wait_for(
        lambda: (
            server.predict("adder", ZEROS)
            and server.api.get(f"shadows/{shadow}/").json()["compared"]
        ),
        pause=0.5,
    )
    server.api.post(f"shadows/{shadow}/stop/").raise_for_status()
    return {"evaluation": evaluation, "shadow": shadow}


def add_people(server, database):
    with closing(sqlite3.connect(database)) as connection:
        query = "SELECT id FROM auth_permission WHERE codename = 'view_auditentry'"
        group = {"name": "auditors", "permissions": connection.execute(query).fetchone()}
    with closing(server.log_in()) as admin:
        assert admin.post("/admin/auth/group/add/", data=group).status_code == 302
        user = {"username": "auditor", "password": PASSWORD, "groups": ["auditors"]}
        admin.post("/api/users/", json=user).raise_for_status()
        limits = {
            "models": ["adder"],
            "requests_per_minute": 600,
            "expires_at": "2999-01-01T00:00Z",
        }
        key = admin.post("/api/keys/", json={"name": "limited", "scopes": ["infer"], **limits})
    created_at = server.api.get("models/adder/").json()["created_at"]
    return {"limited_key": key.raise_for_status().json()["key"], "created_at": created_at}


def anonymise(database, root):
    """Takes this machine's paths and names out of it."""
    devices = json.dumps({"CPU": "A processor"})
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        columns = connection.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        )
        for table, column in columns.fetchall():
            connection.execute(
                f"UPDATE {table} SET `{column}` = replace(`{column}`, :root, '/srv') "
                f"WHERE instr(`{column}`, :root)",
                {"root": str(root)},
            )
        connection.executescript(f"""
            UPDATE registry_job SET worker = 'worker-1@host' WHERE worker != '';
            UPDATE registry_worker SET name = 'worker-' || id || '@host', devices = '{devices}';
            UPDATE registry_replica SET name = 'host #' || id, devices = '{devices}';
            UPDATE registry_configfile SET watcher = 'host:pid-1';
            VACUUM;
        """)
        text = "\n".join(connection.iterdump())
    places = (root.parent, Path(sys.prefix), FOLDER.parents[2])
    assert not re.findall("|".join(f"{re.escape(str(place))}/.*" for place in places), text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch).resolve())
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.data import surface  # It needs Django's settings.

    surface.write(FOLDER / f"{__version__}.txt")
