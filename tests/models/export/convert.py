"""Quantised, half-precision and fused forms of other models, made by onnxruntime's tools."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_static
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model


def expose_products(graph: onnx.GraphProto) -> None:
    """The quantiser only takes MatMul by an initializer: rewrites Gemm and transposed, tied weights."""
    weights = {weight.name: weight for weight in graph.initializer}
    nodes = []
    for node in graph.node:
        settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Transpose" and node.input[0] in weights:
            transposed = numpy_helper.to_array(weights[node.input[0]]).transpose(settings.get("perm"))
            graph.initializer.append(numpy_helper.from_array(transposed, node.output[0]))
        elif (
            node.op_type == "Gemm"
            and settings.items() <= {"alpha": 1, "beta": 1, "transA": 0, "transB": 0}.items()
        ):
            product = f"{node.output[0]}_product"
            nodes.append(helper.make_node("MatMul", node.input[:2], [product], f"{node.name}_MatMul"))
            nodes.append(helper.make_node("Add", [product, node.input[2]], node.output, f"{node.name}_Add"))
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)


def four_bits(target: Path, source: str) -> None:
    model = onnx.load(source)
    expose_products(model.graph)
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def half_precision(target: Path, source: str) -> None:
    model = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True))
    model.topological_sort()
    onnx.save(model.model, target)


def fused_bert(target: Path, source: str) -> None:
    """With onnxruntime's own Attention, EmbedLayerNormalization and SkipLayerNormalization."""
    optimize_model(source, model_type="bert", opt_level=0).save_model_to_file(str(target))


class RandomImages:
    """Calibration data, in the form that the quantiser reads."""

    def __init__(self) -> None:
        self.images = iter(np.random.default_rng(0).uniform(-1, 1, (4, 1, 3, 224, 224)).astype(np.float32))

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        image = next(self.images, None)
        return None if image is None else {"image": image}


def quantize_dequantize(target: Path, source: str) -> None:
    quantize_static(
        source, target, RandomImages(), per_channel=True, reduce_range=True, activation_type=QuantType.QUInt8
    )
