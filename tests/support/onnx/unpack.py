"""Writes the onnx package's protobuf schemas and node cases to a folder."""

import dataclasses
import json
import shutil
import sys
import warnings
from pathlib import Path

import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases


def to_message(value, info):
    if isinstance(value, onnx.TensorProto):
        return value
    convert = {
        "tensor_type": numpy_helper.from_array,
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
        "map_type": numpy_helper.from_dict,
    }[info.type.WhichOneof("value")]
    return convert(value, info.name)


def is_narrow(info):
    return info.type.tensor_type.elem_type >= TensorProto.BFLOAT16


def widened(case):
    """The case with float32 in place of the types that Plateau's API lacks, and casts at its edges."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph = model.graph
    for info in filter(is_narrow, graph.input):
        to = info.type.tensor_type.elem_type
        # An infinity must get through.
        exact = {"saturate": 0} if TensorProto.FLOAT8E4M3FN <= to <= TensorProto.FLOAT8E5M2FNUZ else {}
        graph.node.insert(0, helper.make_node("Cast", [f"wide_{info.name}"], [info.name], to=to, **exact))
    for info in filter(is_narrow, graph.output):
        graph.node.append(helper.make_node("Cast", [info.name], [f"wide_{info.name}"], to=TensorProto.FLOAT))
    for info in filter(is_narrow, [*graph.input, *graph.output]):
        info.name = f"wide_{info.name}"
        info.type.tensor_type.elem_type = TensorProto.FLOAT

    def widen(values, infos):
        return [
            numpy_helper.to_array(to_message(value, info)).astype("float32") if is_narrow(info) else value
            for value, info in zip(values, infos, strict=True)
        ]

    narrow = case.model.graph
    data_sets = [
        (widen(inputs, narrow.input), widen(outputs, narrow.output)) for inputs, outputs in case.data_sets
    ]
    # onnx's own runner allows two steps of bfloat16.
    has_bfloat16 = any(info.type.tensor_type.elem_type == TensorProto.BFLOAT16 for info in narrow.output)
    rtol = max(case.rtol, 2**-6) if has_bfloat16 else case.rtol
    return dataclasses.replace(case, model=model, data_sets=data_sets, rtol=rtol)


def write_case(case, folder):
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    (folder / "tolerance.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for prefix, values, infos in (("input", inputs, graph.input), ("output", outputs, graph.output)):
            for index, (value, info) in enumerate(zip(values, infos, strict=True)):
                (data_set / f"{prefix}_{index}.pb").write_bytes(to_message(value, info).SerializeToString())


target = Path(sys.argv[1])
for name in ("onnx-ml.proto", "onnx-data.proto"):
    shutil.copy(Path(onnx.__file__).parent / name, target)

# Some cases overflow or divide by zero on purpose.
warnings.simplefilter("ignore")
for case in collect_testcases():
    write_case(case, target / "node" / case.name)
    if any(map(is_narrow, [*case.model.graph.input, *case.model.graph.output])):
        write_case(widened(case), target / "node" / f"{case.name}_widened")
