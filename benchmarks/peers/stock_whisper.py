"""Whisper-tiny, averaged over a clip's own frames, and logistic regression. Arguments: TRAIN TEST ANSWERS."""

import sys

import librosa
import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import WhisperFeatureExtractor, WhisperModel

extractor = WhisperFeatureExtractor.from_pretrained("openai/whisper-tiny")
encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder.eval()


@torch.inference_mode()
def embed(path: str) -> np.ndarray:
    samples = librosa.load(path, sr=16_000)[0]
    frames = encoder(extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features)[0][0]
    return frames[: max(1, len(samples) // 320)].mean(0).numpy()


train, test = (pd.read_csv(path, dtype=str) for path in sys.argv[1:3])
model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(
    list(map(embed, train["path"])), train["label"]
)
pd.DataFrame({"prediction": model.predict(list(map(embed, test["path"])))}).to_csv(sys.argv[3])
