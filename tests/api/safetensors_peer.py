"""Reads a safetensors file from stdin with the real library, and writes it back as that library would.

The tensors, as the library saw them, go to stderr as JSON.
"""

import json
import sys

import safetensors

DTYPES = {"F16": "float16", "F32": "float32", "F64": "float64"}

tensors = dict(safetensors.deserialize(sys.stdin.buffer.read()))
seen = {name: [DTYPES[t["dtype"]], t["shape"], bytes(t["data"]).hex()] for name, t in tensors.items()}
json.dump(seen, sys.stderr)

checkpoint = {
    f"module.{name}": {"dtype": dtype, "shape": shape, "data": bytes.fromhex(data)}
    for name, (dtype, shape, data) in seen.items()
}
checkpoint["steps"] = {"dtype": "int64", "shape": [], "data": bytes(8)}
sys.stdout.buffer.write(safetensors.serialize(checkpoint, metadata={"format": "pt"}))
