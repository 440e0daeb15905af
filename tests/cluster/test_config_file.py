import pytest

from tests import models
from tests.ovms.files import write
from tests.server import Server, tensor, wait_for

pytestmark = pytest.mark.full

ZERO = [[0, 0, 0, 0]]


def test_two_servers_share_a_file_whose_models_lie_in_s3(start_stack, tmp_path):
    with start_stack(s3=True) as stack:

        def publish(number, amount):
            for path in models.save(models.adder(amount), tmp_path):
                stack.bucket.upload_file(path, f"repository/m/{number}/{path.name}")

        def answers(server, value):
            wait_for(lambda: server.predict("m", ZERO)[0] == value)

        publish(1, 1)
        stack.bucket.put_object(Key="repository/m/1/", Body=b"")  # As consoles make a folder.
        stack.bucket.put_object(Key="repository/m2/9/other.onnx", Body=b"")
        triton = b'backend: "openvino" output { name: "y" label_filename: "kinds.txt" }'
        stack.bucket.put_object(Key="repository/m/config.pbtxt", Body=triton)
        stack.bucket.put_object(Key="repository/m/kinds.txt", Body=b"a\nb\nc\nd\n")
        path = write(
            tmp_path, {"name": "m", "base_path": f"s3://{stack.bucket.name}/repository/m/"}
        )
        variables = stack.storage | {"DATABASE_URL": stack.database_url()}
        variables["S3_ENDPOINT"] = variables.pop("AWS_ENDPOINT_URL").removeprefix("http://")
        del variables["VINOTECA_STORAGE"]

        def start(name):
            return Server(tmp_path / name, "--config_path", path, **variables)

        with start("first") as first:
            with start("second") as second:
                publish(2, 2)
                answers(first, 2)
                answers(second, 2)
            top = [{"name": "y", "parameters": {"classification": 1}}]
            reply = first.infer("m", tensor("x", [[0, 0, 1, 0]]), outputs=top).json()
            assert reply["outputs"][0]["data"] == ["3.000000:2:c"]
            assert "These are ignored: backend." in first.log
            stack.s3.stop()
            wait_for(lambda: "Cannot read s3://" in first.log)
            assert first.predict("m", ZERO)[0] == 2
            stack.s3.start()
            publish(2, 3)
            answers(first, 3)
            stack.bucket.objects.filter(Prefix="repository/m/2/").delete()
            answers(first, 1)
