"""Two replicas and two workers that share only PostgreSQL, Redis and an S3 bucket."""

import io
import re
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from tests import language_models, models
from tests.admin.conftest import browser  # noqa: F401
from tests.admin.pages import expect
from tests.chats import user
from tests.hub import Hub
from tests.server import KEY, PASSWORD, run, tensor, wait_for

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("cluster")]

ZEROS = [[0, 0, 0, 0]]


@pytest.fixture(scope="module")
def hub():
    with closing(Hub()) as hub:
        yield hub


@pytest.fixture(scope="module")
def stack(start_stack, hub, tmp_path_factory):
    seeds = {"VINOTECA_API_KEY": KEY, "VINOTECA_ADMIN_PASSWORD": PASSWORD}
    with start_stack(s3=True, **seeds, HF_ENDPOINT=hub.url, HF_TOKEN="none") as stack:
        stack.servers = [stack.server("one"), stack.server("two")]
        stack.workers = [stack.worker("first"), stack.worker("second")]
        for server in stack.servers:
            server.__enter__()
        for worker in stack.workers:
            worker.wait()
        stack.servers[0].serve("steady", models.save(models.adder(7), tmp_path_factory.mktemp("m")))
        yield stack


@pytest.fixture
def one(stack):
    return stack.servers[0]


@pytest.fixture
def adder(tmp_path):
    return lambda amount: models.save(models.adder(amount), tmp_path)


def answers(stack, name, amount):
    replies = [server.infer(name, tensor("x", ZEROS)) for server in stack.servers]
    return all(r.is_success and r.json()["outputs"][0]["data"] == [amount] * 4 for r in replies)


@contextmanager
def steady_traffic(stack):
    """Fails if any request to either replica does."""
    done = threading.Event()

    def call():
        count = 0
        while not done.wait(0.02) and (count := count + 1) < 20_000:
            assert answers(stack, "steady", 7)
        return count

    with ThreadPoolExecutor(1) as client:
        calling = client.submit(call)
        try:
            yield
        finally:
            done.set()
        assert calling.result() > 10


@contextmanager
def stopped(service):
    service.stop()
    try:
        yield
    finally:
        service.start()


def objects_of(stack, name):
    (folder,) = stack.sql(
        "SELECT replace(folder::text, '-', '') FROM registry_version JOIN registry_model AS m "
        f"ON m.id = model_id WHERE name = '{name}'"
    )
    return folder, list(stack.bucket.objects.filter(Prefix=f"a/prefix/{folder}/"))


def test_an_upload_to_one_replica_is_served_by_both(stack, one, name, adder):
    for number in (1, 2):
        one.upload(name, adder(number)).raise_for_status()
        wait_for(lambda: answers(stack, name, number))  # noqa: B023


def test_a_language_model_is_loaded_by_only_one_server_on_a_machine(stack, one, name, tmp_path):
    version = one.add(name, [language_models.babbler(tmp_path / "a model+1.gguf")])
    assert "Another server on this machine has it loaded" in version["detail"]
    wait_for(lambda: "serving" in [servable["state"] for servable in one.servables(name)])
    body = {"model": name, "messages": user("a"), "max_tokens": 5, "temperature": 0}
    replies = [server.http.post("/v1/chat/completions", json=body) for server in stack.servers]
    assert sorted(reply.status_code for reply in replies) == [200, 503]
    one.api.delete(f"models/{name}/").raise_for_status()


def test_replicas_load_what_a_worker_compiled_for_any_device_but_the_cpu(stack, one, name, adder):
    one.serve(name, adder(1), target_device="HETERO:CPU")
    assert [servable["from_cache"] for servable in one.servables(name)] == [True, True]
    assert answers(stack, name, 1)
    folder, _ = objects_of(stack, name)
    one.api.delete(f"models/{name}/").raise_for_status()
    assert not [each for each in stack.bucket.objects.all() if folder in each.key]


def test_the_machines_page_follows_every_process_and_the_database(stack, one, browser):  # noqa: F811
    def status_of(worker):
        row = page.locator("#workers tr", has_text=f"worker-{worker.process.pid}@")
        return row.locator(".vino-badge")

    soon = {"timeout": 90_000}
    cookies = one.log_in().cookies.items()
    with browser.new_context() as context:
        context.add_cookies([{"name": k, "value": v, "url": one.url} for k, v in cookies])
        page = context.new_page()
        page.goto(f"{stack.servers[1].url}/admin/registry/replica/")  # One login serves for both.
        for server in stack.servers:
            card = page.locator(".vino-replica", has_text=f":{server.port}")
            expect(card).to_contain_text(re.compile(r"live.*heartbeat \d+ s ago", re.S), **soon)
            expect(card.locator("tr", has_text="steady version 1")).to_contain_text("CPU", **soon)
        counts = page.locator("#devices tbody tr").first.locator("td:nth-child(n+3)")
        expect(counts).to_have_text(["2", "2"], **soon)

        with stopped(stack.workers[0]):
            expect(status_of(stack.workers[0])).to_have_text("stopped", **soon)
            expect(status_of(stack.workers[1])).to_have_text("live", **soon)
            expect(counts).to_have_text(["2", "1"], **soon)
        expect(status_of(stack.workers[0])).to_have_text("live", **soon)

        with stopped(stack.postgres):
            notice = page.locator("#live-notice")
            expect(notice).to_contain_text("cannot reach its database", **soon)
            (other := context.new_page()).goto(page.url)
            expect(other.locator("#reason")).to_contain_text("database is not answering", **soon)
        expect(notice).to_be_hidden(**soon)
        expect(counts).to_have_text(["2", "2"], **soon)


def test_a_worker_killed_in_mid_job_loses_nothing(stack, one, name, adder):
    job = one.upload(name, adder(3)).json()["job"]
    busy = wait_for(lambda: next((each for each in stack.workers if each.children()), None))
    busy.process.kill()
    busy.process.wait()
    try:
        wait_for(lambda: answers(stack, name, 3))
    finally:
        busy.start()
    assert one.api.get(f"jobs/{job}/").json()["attempts"] == 2


def test_without_redis_inference_goes_on_and_changes_follow_its_return(stack, one, name, adder):
    with steady_traffic(stack):
        with stopped(stack.redis):
            assert one.upload(name, adder(4)).status_code == 202
            wait_for(lambda: "the broker said" in one.log)
            wait_for(lambda: all("Cannot connect to redis" in each.log for each in stack.workers))
        wait_for(lambda: answers(stack, name, 4))
        one.serve(name, adder(5))


def test_without_postgresql_inference_goes_on_and_changes_follow_its_return(
    stack, one, name, adder
):
    one.serve(f"{name}-lazy", adder(6), load_on_demand=True)
    for server in stack.servers:
        wait_for(lambda: server.metric("vinoteca_workers", status="live") == 2)  # noqa: B023
    with steady_traffic(stack):
        one.upload(name, adder(4)).raise_for_status()  # Its job is under way as the database goes.
        earlier = {server: len(server.log) for server in stack.servers}
        with stopped(stack.postgres):
            wait_for(lambda: all("Cannot follow" in s.log[start:] for s, start in earlier.items()))
            refused = one.upload(name, adder(5))
            assert (refused.status_code, refused.json()["code"]) == (503, "not_ready")
            assert one.http.get("/v2/health/ready").status_code == 200
            assert answers(stack, f"{name}-lazy", 6)
            wait_for(lambda: "\nvinoteca_database_up 0\n" in one.api.get(f"{one.url}/metrics").text)
        wait_for(lambda: answers(stack, name, 4))
        one.serve(name, adder(5))
        assert answers(stack, name, 5)
        wait_for(lambda: one.metric("vinoteca_database_up") == 1)
    assert "Traceback" not in "".join(server.log for server in stack.servers)


def test_without_the_bucket_uploads_are_refused_and_jobs_wait(stack, one, name, adder):
    one.serve(name, adder(1))
    folder, _ = objects_of(stack, name)
    for worker in ("first", "second"):
        shutil.rmtree(stack.data_dir(worker) / "copies" / folder, ignore_errors=True)
    with steady_traffic(stack):
        with stopped(stack.s3):
            (job,) = one.api.post(f"models/{name}/reload/").json()["jobs"]
            refused = one.upload(name, adder(2))
            assert (refused.status_code, "model storage" in refused.text) == (503, True)
            wait_for(lambda: any(f"Job {job} waits" in worker.log for worker in stack.workers))
        assert one.settled(f"models/{name}/")["error"] == ""


def test_a_pull_outwaits_an_outage_of_the_bucket(stack, one, hub, name, tmp_path):
    models.linear_onnx(tmp_path / "model.onnx")
    hub.publish("team/linear", tmp_path)
    with stopped(stack.s3):
        job = one.api.post("pulls/", json={"source": "team/linear", "name": name}).json()["job"]
        wait_for(lambda: any(f"Job {job} waits" in worker.log for worker in stack.workers))
    assert one.settled(f"models/{name}/")["serving"] == [1]
    assert one.api.get(f"jobs/{job}/").json()["attempts"] == 1


def test_a_worker_that_redis_refuses_says_so_and_exits(stack, tmp_path):
    url = (stack.root / "secrets/redis_url").read_text("utf-8").replace("//:", "//:wrong")
    result = run("worker", "--data_dir", tmp_path, REDIS_URL=url)
    assert (result.returncode, "Redis refuses REDIS_URL" in result.stderr) == (1, True)


def test_files_that_do_not_match_their_checksum_are_never_served(stack, one, name, adder):
    one.serve(name, adder(1), load_on_demand=True)
    folder, stored = objects_of(stack, name)
    weights = next(each for each in stored if each.key.endswith(".bin"))
    good = weights.get()["Body"].read()

    copy = stack.data_dir("one") / "copies" / folder / "model.bin"
    copy.unlink()
    copy.write_bytes(bytes(len(good)))
    assert one.predict(name, ZEROS) == [1] * 4  # Its damaged copy was fetched again.

    weights.put(Body=bytes(len(good)))
    refused = stack.servers[1].infer(name, tensor("x", ZEROS))
    assert (refused.status_code, "do not match their checksum" in refused.text) == (
        503,
        True,
    )


def test_simultaneous_uploads_and_promotions_on_both_replicas_take_turns(stack, one, name, adder):
    uploads = [(stack.servers[number % 2], adder(number)) for number in range(4)]
    with ThreadPoolExecutor(4) as clients:
        replies = clients.map(lambda each: each[0].upload(name, each[1]).json(), uploads)
        assert sorted(reply["version"] for reply in replies) == [1, 2, 3, 4]
        for number in (1, 2):
            one.settled(f"models/{name}/versions/{number}/")

        def promote(server, number):
            route = f"models/{name}/aliases/default/"
            server.api.put(route, json={"versions": {number: 1}}).raise_for_status()

        list(clients.map(promote, stack.servers * 6, [1, 2] * 6))
    history = one.api.get("history/").json()["results"][::-1]
    steps = [e["details"]["alias default"] for e in history if e["action"] == "promoted"]
    assert [step["before"] for step in steps] == [None, *(step["after"] for step in steps[:-1])]


def test_files_are_downloaded_from_the_bucket_and_tags_found_in_postgresql(stack, one, adder):
    files = adder(11)
    said = {"tags": '{"git_sha": "Größe"}', "metrics": '{"steps": 1e20}'}
    one.upload("fetched", files, **said).raise_for_status()
    other, route = stack.servers[1].api, "models/fetched/versions/1/files/"
    for file in files:
        assert other.get(route + file.name).content == file.read_bytes()
    with tarfile.open(fileobj=io.BytesIO(other.get(route).content)) as archive:
        assert archive.extractfile(f"fetched-1/{files[0].name}").read() == files[0].read_bytes()
    (found,) = other.get("versions/?q=GRÖßE&tag=git_sha").json()["results"]
    assert (found["model"], found["metrics"]) == ("fetched", {"steps": 1e20})
