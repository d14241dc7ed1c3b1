"""Weights, settings and tokenizers from the Hugging Face hub."""

from pathlib import Path

from huggingface_hub import snapshot_download


def download(source: str) -> Path:
    """`source` is a hub repository and its revision: owner/name@commit."""
    repository, revision = source.split("@")
    files = ["*.json", "*.txt", "model.safetensors"]
    return Path(snapshot_download(repository, revision=revision, allow_patterns=files))
