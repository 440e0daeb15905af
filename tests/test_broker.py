from kombu import Connection


def test_a_worker_never_sees_a_half_written_message(settings, tmp_path):
    visible_while_writing = []

    class Slow:
        def __json__(self):
            visible_while_writing.extend(tmp_path.glob("*.msg"))
            return "written"

    options = {"data_folder_in": str(tmp_path), "data_folder_out": str(tmp_path)}
    transport = settings.CELERY_BROKER_TRANSPORT
    with Connection(transport=transport, transport_options=options) as connection:
        (tmp_path / "0.jobs.msg").touch()  # As a power cut may leave one.
        connection.Producer().publish(7, routing_key="jobs", headers={"slow": Slow()})
        assert visible_while_writing == [tmp_path / "0.jobs.msg"]
        assert connection.default_channel.basic_get("jobs", no_ack=True).decode() == 7
