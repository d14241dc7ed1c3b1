"""Runs models for the tests. Each line of input is a request, and each line of output its answer, in JSON."""

import base64
import json
import sys

import numpy as np


def decode(tensor):
    if tensor["type"] == "string":
        return np.array(tensor["data"], dtype=object).reshape(tensor["dims"])
    return np.frombuffer(base64.b64decode(tensor["data"]), dtype=tensor["type"]).reshape(tensor["dims"])


def encode(array):
    if array.dtype.kind in "OU":
        return {"type": "string", "dims": array.shape, "data": array.ravel().tolist()}
    return {"type": array.dtype.name, "dims": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def run_in_onnxruntime(model, feeds):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options)
    return zip([output.name for output in session.get_outputs()], session.run(None, feeds), strict=True)


def run_in_onnx(model, feeds):
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(model)
    with np.errstate(all="ignore"):
        return zip(evaluator.output_names, evaluator.run(None, feeds), strict=True)


ENGINES = {"onnxruntime": run_in_onnxruntime, "onnx": run_in_onnx}

for line in sys.stdin:
    request = json.loads(line)
    try:
        feeds = {name: decode(tensor) for name, tensor in request["feeds"].items()}
        outputs = ENGINES[request["engine"]](base64.b64decode(request["model"]), feeds)
        answer = {"outputs": {name: encode(np.asarray(value)) for name, value in outputs}}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), flush=True)
