"""SetFit with its defaults. Arguments: MODEL TRAIN TEST ANSWERS."""

import sys

import pandas as pd
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

train, test = map(pd.read_csv, sys.argv[2:4])
prefix = "query: " if "e5" in sys.argv[1] else ""
model = SetFitModel.from_pretrained(sys.argv[1])
examples = Dataset.from_dict({"text": list(prefix + train.text), "label": list(train.label)})
Trainer(model=model, args=TrainingArguments(save_strategy="no", report_to="none"), train_dataset=examples).train()
pd.DataFrame({"prediction": model.predict(list(prefix + test.text))}).to_csv(sys.argv[4])
