def test_an_uploaded_model_answers_tf_servings_routes(stocked):
    route, labels = "/v1/models/team/pair", {"api": "TensorFlowServing", "name": "team/pair"}
    reply = stocked.http.post(f"{route}:predict", json={"instances": [{"a": [3], "b": [1]}]})
    assert reply.json() == {"predictions": [{"sum": [4], "difference": [2]}]}
    assert stocked.metric("ovms_requests_success", method="Predict", **labels) == 1

    assert stocked.http.get(f"{route}/metadata").json()["modelSpec"]["version"] == "1"
    statuses = stocked.http.get("/v1/config").json()["team/pair"]["model_version_status"]
    assert [status["state"] for status in statuses] == ["AVAILABLE"]
    assert stocked.http.get(route).json()["model_version_status"] == statuses
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    assert stocked.http.get("/v1/config", headers=proxied).status_code == 401
