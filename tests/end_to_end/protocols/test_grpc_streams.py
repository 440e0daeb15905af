import numpy as np

from inference.protocols.grpc.stream import MAX_REQUESTS
from tests import models
from tests.grpc_clients import ZEROS, inputs, message, streaming, stub_for
from tests.server import on_both_servers


@on_both_servers
def test_replies_keep_their_order_and_an_error_ends_only_its_request(stocked):
    large, too_large = (np.zeros((rows, 4), np.float32) for rows in (50_000, 300_000))
    requests = [
        message("plus-one", large, id="slow"),
        message("none", id="lost"),
        message("plus-one", too_large, id="unread"),
        message("plus-one", id="quick"),
    ]
    with stub_for(stocked) as stub:
        replies = list(stub.ModelStreamInfer(iter(requests)))
    heads = [reply.infer_response for reply in replies]
    assert [head.id for head in heads] == ["slow", "lost", "", "quick"]
    codes = [head.parameters["vinoteca-error-code"].string_param for head in heads]
    assert codes == ["", "model_not_found", "too_large", ""]
    assert [bool(reply.error_message) for reply in replies] == [False, True, True, False]
    assert all(head.parameters["triton_final_response"].bool_param for head in heads)
    assert stocked.metric("ovms_requests_success", name="plus-one", method="ModelInferStream") >= 2


def test_sequences_run_in_order_and_an_id_can_start_again_at_once(server, name, tmp_path):
    server.serve(name, models.save(models.accumulator((1, 4)), tmp_path), stateful=True)
    steps = [(key, step) for _ in range(2) for step in range(1, 6) for key in (7, "seven")]
    with streaming(server) as (client, reply):
        for key, step in steps:
            client.async_stream_infer(
                name,
                inputs(x=ZEROS + step),
                sequence_id=key,
                sequence_start=step == 1,
                sequence_end=step == 5,
            )
        totals = [reply().as_numpy("total")[0, 0] for _ in steps]
    assert totals == [step * (step + 1) / 2 for _, step in steps]


def test_a_client_that_runs_ahead_waits_and_is_not_refused(server, name, tmp_path):
    files, count = models.save(models.adder(1), tmp_path), 3 * MAX_REQUESTS
    server.serve(name, files, batch_wait_ms=300, max_batch_size=count, max_queue_size=MAX_REQUESTS)
    with stub_for(server) as stub:
        replies = list(stub.ModelStreamInfer(message(name, id=str(n)) for n in range(count)))
    assert not any(reply.error_message for reply in replies)
    assert [int(reply.infer_response.id) for reply in replies] == list(range(count))
    assert server.metric("ovms_requests_success", name=name, interface="gRPC") == count
