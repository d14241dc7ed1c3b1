"""Image models, through both of PyTorch's exporters."""

from pathlib import Path

import timm
import torch
import torchvision
from checkpoints import download
from torch import Tensor, nn
from transformers import DetrForObjectDetection


def pretrained(source: str) -> nn.Module:
    """`source` is a hub repository and its revision: owner/name@commit."""
    model: nn.Module = timm.create_model(f"hf-hub:{source}", pretrained=True)
    return model.eval()


def classifier(target: Path, source: str, exporter: str) -> None:
    model = pretrained(source)
    example = (torch.zeros(2, 3, 224, 224),)
    names = {"input_names": ["image"], "output_names": ["logits"]}
    if exporter == "dynamo":
        shapes = ({0: torch.export.Dim("batch")},)
        torch.onnx.export(
            model, example, target, dynamo=True, dynamic_shapes=shapes, external_data=False, **names
        )
    else:
        axes = {"image": {0: "batch"}, "logits": {0: "batch"}}
        torch.onnx.export(model, example, target, dynamo=False, dynamic_axes=axes, opset_version=17, **names)


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1)
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.SiLU())


class Detector(nn.Module):
    """A YOLO-style network: two scales, distribution-coded boxes, and suppression in the graph."""

    BINS = 8
    CLASSES = 5

    def __init__(self) -> None:
        super().__init__()
        self.to_stride_8 = nn.Sequential(block(3, 16, 2), block(16, 24, 2), block(24, 32, 2))
        self.to_stride_16 = block(32, 48, 2)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.fine_head = block(32 + 96, 4 * self.BINS + self.CLASSES, 1)
        self.coarse_head = block(96, 4 * self.BINS + self.CLASSES, 1)

    def decode(self, head: Tensor, stride: int) -> tuple[Tensor, Tensor]:
        rows, columns = torch.meshgrid(
            torch.arange(head.shape[2]), torch.arange(head.shape[3]), indexing="ij"
        )
        centres = torch.stack([columns, rows]).flatten(1).float() + 0.5
        bins, classes = head[0].flatten(1).split([4 * self.BINS, self.CLASSES])
        reach = (bins.reshape(4, self.BINS, -1).softmax(1) * torch.arange(self.BINS).reshape(1, -1, 1)).sum(1)
        boxes = torch.cat([centres - reach[:2], centres + reach[2:]]) * stride
        return boxes.T, classes.sigmoid().T

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.to_stride_8(image)
        coarse = self.to_stride_16(fine)
        coarse = torch.cat([coarse, self.pool(coarse)], dim=1)
        fine = torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2.0)], dim=1)
        scales = [self.decode(self.fine_head(fine), 8), self.decode(self.coarse_head(coarse), 16)]
        boxes = torch.cat([boxes for boxes, _ in scales])
        scores, labels = torch.cat([scores for _, scores in scales]).max(dim=1)
        likely = scores > 0.5
        boxes, scores, labels = boxes[likely], scores[likely], labels[likely]
        kept = torchvision.ops.nms(boxes, scores, 0.45)
        return boxes[kept], scores[kept], labels[kept]


def detector(target: Path) -> None:
    """The weights are seeded random numbers: it finds boxes, but no objects."""
    torch.manual_seed(0)
    torch.onnx.export(
        Detector().eval(),
        (torch.rand(1, 3, 160, 160),),
        target,
        input_names=["image"],
        output_names=["boxes", "scores", "labels"],
        dynamic_axes={"image": {2: "height", 3: "width"}}
        | {name: {0: "found"} for name in ("boxes", "scores", "labels")},
        opset_version=17,
        dynamo=False,
    )


class Detr(nn.Module):
    """Transformers' DETR, with tensors for its outputs."""

    def __init__(self, source: str) -> None:
        super().__init__()
        # The checkpoint has the backbone's weights too.
        self.model = DetrForObjectDetection.from_pretrained(download(source), use_pretrained_backbone=False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        found = self.model(image)
        return found.logits, found.pred_boxes


def detr(target: Path, source: str) -> None:
    torch.onnx.export(
        Detr(source).eval(),
        (torch.zeros(1, 3, 128, 160),),
        target,
        input_names=["image"],
        output_names=["logits", "boxes"],
        dynamic_axes={"image": {2: "height", 3: "width"}},
        opset_version=17,
        dynamo=False,
    )
