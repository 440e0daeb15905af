"""Fills an MLflow server as a training script would. It runs in MLflow's own environment."""

import json
import sys

import mlflow
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sklearn.linear_model import LinearRegression

WIDTH = 32  # Enough weights for MLflow to put them in a file of their own.
NO_REQUIREMENTS = {"pip_requirements": []}  # Inferring them starts another process.


def scaler(factor):
    weights = numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32) * factor, "w")
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, WIDTH]) for n in "xy")
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights]
    )
    return helper.make_model(
        graph, opset_imports=[onnx.OperatorSetIdProto(version=17)], ir_version=9
    )


def main(folder):
    client, runs = mlflow.MlflowClient(), {}
    for factor in (2, 3):
        with mlflow.start_run(
            run_name=f"times-{factor}", tags={"mlflow.source.git.commit": "4f2a9c1"}
        ) as run:
            mlflow.log_metric("val/loss", 9, step=0)
            mlflow.log_metrics(
                {"val/loss": factor / 8, "zero": 0, "diverged": float("nan")}, step=1
            )
            logged = mlflow.onnx.log_model(
                scaler(factor), name="net", registered_model_name="price model", **NO_REQUIREMENTS
            )
            runs[factor] = {"id": run.info.run_id, "uri": logged.model_uri}
    client.set_registered_model_alias("price model", "champion", 1)
    client.update_model_version("price model", 1, "Trained on March.\r\nChecked.")
    client.set_model_version_tag("price model", 1, "review", "passed\ntwice")

    with mlflow.start_run() as run:  # Among the run's files, where MLflow 2 put a model.
        mlflow.onnx.save_model(scaler(5), f"{folder}/saved", **NO_REQUIREMENTS)
        mlflow.log_artifacts(f"{folder}/saved", "old/net")
        client.create_model_version(
            "price model", f"{run.info.artifact_uri}/old/net", run.info.run_id
        )
        runs[5] = {"id": run.info.run_id}
        line = LinearRegression().fit([[0], [1]], [1, 3])
        mlflow.sklearn.log_model(
            line,
            name="line",
            registered_model_name="line",
            serialization_format="cloudpickle",
            **NO_REQUIREMENTS,
        )
    mlflow.artifacts.download_artifacts("models:/price model/1", dst_path=f"{folder}/downloaded")
    print(json.dumps(runs))


main(sys.argv[1])
