"""Text and speech models with key-value caches, as Optimum exports them."""

import shutil
import wave
from pathlib import Path

import numpy as np
import onnx
from checkpoints import download
from convert import four_bits
from optimum.exporters.onnx import main_export
from transformers import WhisperFeatureExtractor


def export(target: Path, source: str, task: str) -> None:
    checkpoint = download(source)
    main_export(str(checkpoint), target, task=task, library_name="transformers", do_validation=False)
    shutil.copy(checkpoint / "tokenizer.json", target)


def generator(target: Path, source: str) -> None:
    export(target, source, "text-generation-with-past")


def four_bit_generator(target: Path, source: str) -> None:
    generator(target, source)
    four_bits(target / "model.onnx", str(target / "model.onnx"))


def whisper(target: Path, source: str, speech: str) -> None:
    """Also writes the encoder's input for `speech`, a 16 kHz WAV file, as features.pb."""
    export(target, source, "automatic-speech-recognition-with-past")
    for unmerged in ("decoder_model.onnx", "decoder_with_past_model.onnx"):
        (target / unmerged).unlink()
    with wave.open(speech) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
    features = WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="np").input_features
    onnx.save_tensor(onnx.numpy_helper.from_array(features), target / "features.pb")
