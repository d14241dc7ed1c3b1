"""Writes MobileNetV2 as a .tflite file, for the benchmark against LiteRT.js.

The official converter needs gigabytes of dependencies, and the network has only five kinds of layer.
"""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from vision import pretrained


class Writer:
    """Builds one channels-last graph. Tensors are known by their index."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        self.model = schema.ModelT(
            version=3, subgraphs=[self.graph], buffers=[schema.BufferT()], operatorCodes=[]
        )

    def tensor(self, dims: list[int], kind: int = schema.TensorType.FLOAT32, buffer: int = 0) -> int:
        index = len(self.graph.tensors)
        self.graph.tensors.append(schema.TensorT(shape=dims, type=kind, buffer=buffer, name=f"t{index}"))
        return index

    def constant(self, values: NDArray[Any]) -> int:
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        kind = schema.TensorType.INT32 if values.dtype == np.int32 else schema.TensorType.FLOAT32
        return self.tensor(list(values.shape), kind, len(self.model.buffers) - 1)

    def dims(self, tensor: int) -> list[int]:
        return list(self.graph.tensors[tensor].shape)

    def operator(self, name: str, inputs: list[int], dims: list[int], options: object) -> int:
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        output = self.tensor(dims)
        self.graph.operators.append(
            schema.OperatorT(
                opcodeIndex=len(self.model.operatorCodes) - 1,
                inputs=inputs,
                outputs=[output],
                builtinOptionsType=getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T")),
                builtinOptions=options,
            )
        )
        return output

    def convolution(self, source: int, layer: nn.Conv2d, norm: nn.BatchNorm2d) -> int:
        """timm keeps each activation inside the batch norm before it."""
        weight, bias = fuse_conv_bn_weights(
            layer.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        _, side, _, channels = self.dims(source)
        stride = layer.stride[0]
        if stride > 1:  # TFLite's own padding is lopsided at this stride, and PyTorch's is not.
            border = self.constant(np.array([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32))
            source = self.operator(
                "PAD", [source, border], [1, side + 2, side + 2, channels], schema.PadOptionsT()
            )
        activation = "RELU6" if isinstance(norm.act, nn.ReLU6) else "NONE"
        settings = {
            "padding": schema.Padding.VALID if stride > 1 else schema.Padding.SAME,
            "strideW": stride,
            "strideH": stride,
            "fusedActivationFunction": getattr(schema.ActivationFunctionType, activation),
        }
        if layer.groups > 1:
            name, order = "DEPTHWISE_CONV_2D", (1, 2, 3, 0)
            options = schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **settings)
        else:
            name, order = "CONV_2D", (0, 2, 3, 1)
            options = schema.Conv2DOptionsT(**settings)
        inputs = [
            source,
            self.constant(weight.detach().permute(order).numpy()),
            self.constant(bias.detach().numpy()),
        ]
        return self.operator(name, inputs, [1, side // stride, side // stride, layer.out_channels], options)

    def convolutions(self, source: int, block: nn.Module) -> int:
        layers = [child for child in block.children() if isinstance(child, nn.Conv2d)]
        norms = [child for child in block.children() if isinstance(child, nn.BatchNorm2d)]
        result = source
        for layer, norm in zip(layers, norms, strict=True):
            result = self.convolution(result, layer, norm)
        if block.has_skip:
            result = self.operator("ADD", [result, source], self.dims(source), schema.AddOptionsT())
        return result


@torch.no_grad()
def mobilenet_v2(target: Path, source: str) -> None:
    model = pretrained(source)
    writer = Writer()
    image = writer.tensor([1, 224, 224, 3])
    value = writer.convolution(image, model.conv_stem, model.bn1)
    for stage in model.blocks:
        for block in stage:
            value = writer.convolutions(value, block)
    value = writer.convolution(value, model.conv_head, model.bn2)
    plane = writer.constant(np.array([1, 2], np.int32))
    value = writer.operator("MEAN", [value, plane], [1, model.num_features], schema.ReducerOptionsT())
    weights = [
        writer.constant(weight.detach().numpy())
        for weight in (model.classifier.weight, model.classifier.bias)
    ]
    value = writer.operator("FULLY_CONNECTED", [value, *weights], [1, 1000], schema.FullyConnectedOptionsT())
    writer.graph.inputs, writer.graph.outputs = [image], [value]

    builder = flatbuffers.Builder(1 << 24)
    builder.Finish(writer.model.Pack(builder), file_identifier=b"TFL3")
    target.write_bytes(builder.Output())
