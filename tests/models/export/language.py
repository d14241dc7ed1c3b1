"""Text and speech models with key-value caches, as Optimum exports them."""

import shutil
import wave
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import snapshot_download
from optimum.exporters.onnx import main_export
from transformers import WhisperFeatureExtractor


def export(target: Path, source: str, task: str) -> None:
    """`source` is a hub repository and its revision: owner/name@commit."""
    repository, revision = source.split("@")
    checkpoint = snapshot_download(
        repository, revision=revision, allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )
    main_export(checkpoint, target, task=task, library_name="transformers", do_validation=False)
    shutil.copy(Path(checkpoint) / "tokenizer.json", target)


def generator(target: Path, source: str) -> None:
    export(target, source, "text-generation-with-past")


def whisper(target: Path, source: str, speech: str) -> None:
    """Also writes the encoder's input for `speech`, a 16 kHz WAV file, as features.pb."""
    export(target, source, "automatic-speech-recognition-with-past")
    for unmerged in ("decoder_model.onnx", "decoder_with_past_model.onnx"):
        (target / unmerged).unlink()
    with wave.open(speech) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
    features = WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="np").input_features
    onnx.save_tensor(onnx.numpy_helper.from_array(features), target / "features.pb")
