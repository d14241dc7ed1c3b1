"""Times one greedy reply on native onnxruntime, on one thread, and prints the times as JSON.

python native.py model.onnx <tokens to decode> <prompt id>...

This runs in Python because onnxruntime's Node package copies the cache at every step, which halves
its speed.
"""

import json
import sys
import time

import numpy as np
import onnxruntime

HEAD_SIZE = 64


def time_reply(session: onnxruntime.InferenceSession, prompt: list[int], count: int) -> list[float]:
    """The milliseconds of the prompt's step, and of each of `count` steps after it."""
    outputs = [output.name for output in session.get_outputs()]
    cache = {
        past.name: np.zeros((1, past.shape[1], 0, HEAD_SIZE), np.float32)
        for past in session.get_inputs()
        if past.name.startswith("past_key_values")
    }
    ids = prompt
    times = []
    for decoded in range(count + 1):
        start = time.perf_counter()
        mask = np.ones((1, len(prompt) + decoded), np.int64)
        feeds = {"input_ids": np.array([ids], np.int64), "attention_mask": mask, **cache}
        results = dict(zip(outputs, session.run(None, feeds), strict=True))
        cache = {name: results[name.replace("past_key_values", "present")] for name in cache}
        ids = [int(results["logits"][0, -1].argmax())]
        times.append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    count, *prompt = map(int, sys.argv[2:])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(sys.argv[1], options)
    # The first reply warms up.
    time_reply(session, prompt, count)
    first, *rest = time_reply(session, prompt, count)
    print(json.dumps({"version": onnxruntime.__version__, "prompt": first, "decoding": sum(rest)}))


if __name__ == "__main__":
    main()
