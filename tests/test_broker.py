import json
import threading

from kombu import Connection


def test_a_worker_never_sees_a_half_written_message(settings, tmp_path):
    options = {"data_folder_in": str(tmp_path), "data_folder_out": str(tmp_path)}
    options["control_folder"] = str(tmp_path / "control")

    def publish():
        transport = settings.CELERY_BROKER_TRANSPORT
        with Connection(transport=transport, transport_options=options) as connection:
            for number in range(300):
                connection.Producer().publish(number, routing_key="jobs")

    publisher = threading.Thread(target=publish)
    publisher.start()
    read = 0
    while publisher.is_alive() or any(tmp_path.glob("*.jobs.msg")):
        for message in tmp_path.glob("*.jobs.msg"):
            assert "body" in json.loads(message.read_text())
            message.unlink()
            read += 1
    assert read == 300
