"""Language models as onnxruntime-genai's builder writes them. Needs requirements-genai.txt."""

import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from checkpoints import download


def four_bits(target: Path, source: str) -> None:
    """Writes model.onnx, its weights as model.onnx.data, and the tokenizer."""
    # Run as a file: importing its package would load the system's C++ library, which is too old for PyTorch.
    script = distribution("onnxruntime-genai").locate_file("onnxruntime_genai/models/builder.py")
    folders = ["-i", str(download(source)), "-o", str(target), "-c", str(target.parent / "scratch")]
    options = ["-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false"]
    subprocess.run([sys.executable, str(script), *folders, *options], check=True)
