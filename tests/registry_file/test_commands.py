"""`export --registry` and `apply` on running servers, and on a data folder that has none."""

import hashlib
import json
import textwrap
from contextlib import closing

import pytest
from click.testing import CliRunner

from tests import classifiers, language_models, models
from tests.cli.calling import refusal
from tests.hub import Hub
from tests.jobs.test_conversion import fine_tuned  # noqa: F401
from tests.ovms.files import node, pipeline, put
from tests.quality import files
from tests.server import KEY, Server, _skip_migrations, run, tensor
from vinoteca.cli import main
from vinoteca.registry_file.applying import Executor

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("registry_file")]
ZERO = [[0.0] * 4]
TWICE = pipeline(node("a", "team/m", x="request.x"), node("b", "team/m", x="a.y"), y="b.y")


@pytest.fixture(scope="module")
def hub():
    with closing(Hub()) as hub:
        yield hub


def new_server(hub, folders):
    variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(folders.mktemp("home")), "HF_TOKEN": ""}
    _skip_migrations(data_dir := folders.mktemp("data"))
    return Server(data_dir, **variables)


@pytest.fixture(scope="module")
def running(hub, tmp_path_factory):
    with new_server(hub, tmp_path_factory) as server:
        yield server


@pytest.fixture
def empty(running):
    for model in running.api.get("models/").json()["results"]:
        running.api.delete(f"models/{model['name']}/").raise_for_status()
    return running


def call(server, *arguments, code=0):
    """With --url, a command needs no Django, so it can run in this process."""
    arguments = [*map(str, arguments), "--url", server.url, "--api_key", KEY, "--json"]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return json.loads(done.stdout)


def write(folder, text):
    (path := folder / "registry.yaml").write_text(textwrap.dedent(text), "utf-8")
    return path


def adders(folder, *amounts):
    for amount in amounts:
        put(folder / str(amount), models.adder(amount))


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def history(server):
    return server.api.get("history/").json()["count"]


def state(server):
    """All that the API says of the models, except what belongs to one server's life."""
    own = {"created_at", "created_by", "updated_at", "traffic", "rollback_to", "last_version"}
    own |= {"id", "memory", "import_options", "status", "serving", "devices", "detail", "error"}
    own |= {"settings", "uploaded_checksum", "breaks"}
    rows = [server.api.get(route).json()["results"] for route in ("models/", "test-sets/")]
    versions = server.api.get("versions/").json()["results"]
    ready = [each for each in versions if not each["admission"]]
    rows.append(sorted(ready, key=lambda each: (each["model"], each["version"])))
    return [[{k: v for k, v in row.items() if k not in own} for row in each] for each in rows]


def answers(server):
    names = ["team/m", "team/m/versions/stable", "twice", "pulled", "team/m/versions/9"]
    replies = [server.infer(name, tensor("x", ZERO)).json() for name in names]
    labels = server.http.post("/v1/classify", json={"model": "letters", "texts": "a a b"})
    return [
        (each["model_version"], each["outputs"]) for each in replies
    ], labels.raise_for_status().json()


def stock(server, hub, folder):
    adders(folder, 1, 2, 3)
    server.serve("team/m", folder / "1", max_batch_size=7, description="no", keep_previous=True)
    server.add("team/m", folder / "2", version=4, optimized_from=1, notes="Two\nlines")
    server.add("team/m", folder / "3", version=9, metrics='{"f1": 0.5}', tags='{"sha": "1.10"}')
    for alias, weights in (("default", {4: 1}), ("stable", {1: 1}), ("split", {1: 9, 9: 1})):
        server.api.put(f"models/team/m/aliases/{alias}/", json={"versions": weights})
    server.api.put("pipelines/twice/", json=TWICE).raise_for_status()
    hub.publish("team/linear", models.linear_onnx(folder / "hub/model.onnx").parent)
    server.api.post("pulls/", json={"source": "team/linear", "name": "pulled"}).raise_for_status()

    # Version 1 is from before the gate and would not pass it. Version 2 is held.
    server.add("letters", classifiers.letters(folder / "swapped", ("b", "a")))
    (table := folder / "set.csv").write_text("text;label\na a b;a\nb;b\n")
    files.send(server, "letters", table, name="..").raise_for_status()
    server.change("letters", gate={"test_set": "..", "min_accuracy": 0.9})
    again = classifiers.letters(folder / "again", ("b", "a"), note="retrained")
    assert server.add("letters", again)["status"] == "held"
    for name in ("pulled", "twice", "team/m"):
        server.settled(f"models/{name}/")


def test_an_export_applied_to_an_empty_server_gives_the_same_answers_aliases_and_settings(
    empty, hub, tmp_path, tmp_path_factory
):
    first, second = tmp_path / "first/registry.yaml", tmp_path / "second/registry.yaml"
    with new_server(hub, tmp_path_factory) as original:
        stock(original, hub, tmp_path)
        exported = call(original, "export", "--registry", first)
        assert exported["left_out"] == ["version 2 of 'letters', which is held."]
        assert not call(original, "apply", first, "--dry_run")["drift"]
        expected = state(original), answers(original)
    assert KEY not in first.read_text() and not (first.parent / "registry.files/pulled").exists()

    assert call(empty, "apply", first, "--dry_run", code=3)["drift"]
    assert state(empty) == [[], [], []]
    assert all(change["done"] for change in call(empty, "apply", first)["changes"])
    assert (state(empty), answers(empty)) == expected
    live = [each["versions"] for each in empty.api.get("models/team/m/releases/").json()["results"]]
    assert live == [{"4": 100}]

    before = history(empty)
    assert call(empty, "apply", first, "--prune")["changes"] == [] and history(empty) == before
    call(empty, "export", "--registry", second)
    assert contents(second.parent) == contents(first.parent)

    # Exporting again removes or replaces only the folders that are as an export left them.
    folder = first.parent / "registry.files"
    (edited := folder / "team@m/9/model.bin").write_bytes(b"Retrained")
    assert "Move them away" in call(empty, "export", "--registry", first, code=1)["error"]
    for name in ("twice", "team/m"):
        empty.api.delete(f"models/{name}/").raise_for_status()
    call(empty, "export", "--registry", first)
    assert [each.name for each in (folder / "team@m").iterdir()] == ["9"]
    assert edited.read_bytes() == b"Retrained"


def test_the_command_fetches_a_url_and_a_mistake_applies_nothing(empty, hub, tmp_path):
    onnx = models.linear_onnx(tmp_path / "site/m.onnx")
    hub.publish("web/site", onnx.parent)
    adders(tmp_path, 1)
    checksum = hashlib.sha256(onnx.read_bytes()).hexdigest()
    good = f"""\
        models:
          a:
            versions:
              1: {{path: "1"}}
          b:
            versions:
              1:
                url: {hub.url}/web/site/resolve/main/m.onnx
                checksum: {checksum}
        """
    request = json.dumps({"request": {"inputs": [tensor("x", ZERO)]}})
    (tmp_path / "many.jsonl").write_text(f"{request}\n" * 10_001)
    before = history(empty)
    for old, new, words in (
        (checksum, "0" * 64, f"yaml:9: The files do not match this checksum. Theirs is {checksum}"),
        ("web/site", "web/none", "yaml:8: http"),
        ('path: "1"', "path: missing", "yaml:4: There is no 'missing'"),
        ('path: "1"', "path: registry.yaml", "yaml:4: "),
        ('path: "1"', "hub: web/none", "yaml:4: "),
        (
            "  b:",
            "  c: {test_sets: {t: {path: many.jsonl}}}\n          b:",
            "yaml:5: A test set has",
        ),
    ):
        assert (
            words in call(empty, "apply", write(tmp_path, good.replace(old, new)), code=1)["error"]
        )
    policy = "  a:\n            settings: {model_version_policy: {specific: {versions: [3]}}}"
    path = write(tmp_path, good.replace("  a:", policy))
    assert "of 'a' makes none of its listed" in refusal(empty, "apply", path, "--dry_run", code=3)
    assert history(empty) == before

    call(empty, "apply", path := write(tmp_path, good))
    assert empty.predict("b", ZERO) == list(models.BIAS)
    hub.fetched.clear()
    assert not call(empty, "apply", path)["drift"]
    call(empty, "export", "--registry", path)
    assert hub.url in path.read_text() and not hub.fetched
    assert not (tmp_path / "registry.files").exists()

    # Settings that the live version cannot take fail every run, though the registry stores them.
    path = write(tmp_path, "models: {a: {settings: {layout: 'NHWC:NCHW'}}}")
    assert "a version 1: " in call(empty, "apply", path, code=1)["error"]
    assert call(empty, "apply", path, "--dry_run", code=3)["changes"][0]["action"] == "check"

    put(tmp_path / "1", models.adder(2))
    refused = call(empty, "apply", write(tmp_path, good), code=1)
    assert "yaml:4: The registry's version 1 of 'a' has other files" in refused["error"]

    path = write(tmp_path, "models: {b: {}}")
    assert [each["model"] for each in call(empty, "apply", path)["not_in_file"]] == ["a"]
    assert "--yes" in call(empty, "apply", path, "--prune", code=2)["error"]
    assert empty.api.get("models/a/").is_success
    call(empty, "apply", path, "--prune", "--yes")
    assert [model["name"] for model in state(empty)[0]] == ["b"]


@pytest.mark.release  # `test_planning.py` covers the order of the changes.
def test_an_interrupted_run_leaves_the_live_version_and_the_next_one_finishes(
    empty, tmp_path, monkeypatch
):
    adders(tmp_path, 1, 2, 3)
    empty.serve("m", tmp_path / "1")
    text = (
        "models: {m: {aliases: {default: 2}, versions: {1: {path: 1}, 2: {path: 2}, 3: {path: 3}}}}"
    )
    make = Executor._make

    def interrupted(self, change):
        make(self, change)
        if change.name == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Executor, "_make", interrupted)
        call(empty, "apply", path := write(tmp_path, text), code=130)
    assert empty.predict("m", ZERO) == [1] * 4
    assert len(call(empty, "apply", path)["changes"]) == 1
    assert empty.predict("m", ZERO) == [2] * 4
    releases = empty.api.get("models/m/releases/").json()["results"]
    assert [each["versions"] for each in releases] == [{"2": 100}, {"1": 100}]


def test_on_a_data_folder_a_held_version_fails_the_run_and_stops_only_its_model(tmp_path):
    classifiers.letters(tmp_path / "swapped", ("b", "a"))
    (tmp_path / "set.csv").write_text("text;label\na a b;a\nb;b\n")
    adders(mine := tmp_path / "registry.files/other", 1)
    path = write(
        tmp_path,
        """
        models:
          gated:
            gate: {test_set: golden, min_accuracy: 0.9}
            test_sets: {golden: {path: set.csv}}
            aliases: {default: 1}
            versions: {1: {path: swapped}}
          other:
            aliases: {stable: 5}
            versions: {5: {path: registry.files/other/1}}
        """,
    )
    _skip_migrations(tmp_path / "data")
    done = run("apply", path, "--data_dir", tmp_path / "data")
    assert done.returncode == 1 and "gated version 1: It is held. Its accuracy" in done.stderr
    assert "+ other alias stable: v5" in done.stdout
    run("export", "--registry", path, "--data_dir", tmp_path / "data").check_returncode()
    assert "stable: 5" in path.read_text() and "default" not in path.read_text()
    assert [each.name for each in mine.iterdir()] == ["1"] and "other/1" in path.read_text()


@pytest.mark.release
def test_converted_files_are_recognized_and_a_draft_model_comes_first(
    empty,
    fine_tuned,  # noqa: F811
    tmp_path,
):
    language_models.babbler(tmp_path / "tiny.gguf")
    language_models.drafter(tmp_path / "draft")
    path = write(
        tmp_path,
        f"""
        models:
          chat: {{settings: {{draft_model: small}}, versions: {{1: {{path: tiny.gguf}}}}}}
          small: {{versions: {{1: {{path: draft}}}}}}
          speech: {{versions: {{1: {{path: {fine_tuned.name}, weight_format: fp16}}}}}}
        """,
    )
    assert call(empty, "apply", path)["changes"][0]["model"] == "small"
    assert empty.api.get("models/chat/versions/1/").json()["settings"]["draft_model"] == "small"
    assert not call(empty, "apply", path)["drift"]
    call(empty, "export", "--registry", exported := tmp_path / "exported.yaml")
    assert list((tmp_path / "exported.files/speech/1").glob("*.xml"))
    assert not call(empty, "apply", exported, "--dry_run")["drift"]
