"""Sentence embeddings in torch, then logistic regression. Arguments: MODEL TRAIN TEST ANSWERS."""

import sys

import pandas as pd
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

network = SentenceTransformer(sys.argv[1])
train, test = map(pd.read_csv, sys.argv[2:4])
head = LogisticRegression(max_iter=1000).fit(network.encode(list(train.text)), train.label)
pd.DataFrame({"prediction": head.predict(network.encode(list(test.text)))}).to_csv(sys.argv[4])
