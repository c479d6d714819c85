import pickle

import numpy as np
import pandas as pd
from samples import measurements, photos, tickets
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from handful import Classifier, Regressor


@parametrize_with_checks([Classifier(), Regressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_cross_validates_on_real_data():
    assert cross_val_score(Classifier(), *load_wine(return_X_y=True), cv=3).mean() > 0.93


def test_texts_keep_their_labels_and_survive_a_pickle():
    frame = pd.DataFrame(tickets())
    fitted = Classifier(encoder="minilm").fit(frame.text, frame.label)
    assert list(pickle.loads(pickle.dumps(fitted)).predict(["My card was charged twice"])) == ["billing"]


def test_an_array_of_photos():
    images, labels = photos(10)
    pixels = np.stack(images)
    assert Classifier(effort="quick").fit(pixels[:14], labels[:14]).score(pixels[14:], labels[14:]) == 1


def test_labels_that_the_reader_would_split_or_merge_stay_apart():
    frame = pd.DataFrame(measurements())
    labels = frame.pop("label").map({"big": "Cat|dog", "small": "cat|dog"})
    assert Classifier().fit(frame, labels).score(frame, labels) > 0.8


def test_groups_are_held_out_together():
    frame = pd.DataFrame(measurements(task="regress"))
    labels = frame.pop("label")
    ungrouped, grouped = (Regressor().fit(frame, labels, groups).model_.estimate for groups in (None, frame.site))
    assert grouped.value > 1.1 * ungrouped.value
