"""DINOv2-small in torch, then logistic regression. Arguments: TRAIN TEST ANSWERS."""

import sys

import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, AutoModel

train, test = map(pd.read_csv, sys.argv[1:3])
processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small")
network = AutoModel.from_pretrained("facebook/dinov2-small")


@torch.inference_mode()
def embed(paths: list[str]) -> torch.Tensor:
    batches = (
        [Image.open(path).convert("RGB") for path in paths[start : start + 16]] for start in range(0, len(paths), 16)
    )
    return torch.cat([network(**processor(batch, return_tensors="pt")).pooler_output for batch in batches])


head = LogisticRegression(max_iter=1000).fit(embed(list(train.path)), train.label)
pd.DataFrame({"prediction": head.predict(embed(list(test.path)))}).to_csv(sys.argv[3])
