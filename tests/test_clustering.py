import json
import shutil

import numpy as np
import pytest
from bs4 import BeautifulSoup
from samples import noise, read_csv, tickets
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import handful


@pytest.mark.parametrize(("rows", "centres"), [(60, 2), (300, 5), (3000, 3)])
def test_mean_shift_finds_how_many_there_are(rows, centres):
    points, truth = make_blobs(rows, centers=9 * np.eye(centres), random_state=0)
    assert adjusted_rand_score(truth, handful.cluster(points).clusters) > 0.99


@pytest.mark.parametrize("data", [noise(200, 0), {"x": [1.0] * 9}, {"x": [1.0]}], ids=["cloud", "constant", "single"])
def test_one_cloud_is_one_cluster(data):
    assert len(handful.cluster(data).sizes) == 1


def test_k_means_on_texts_ignores_their_labels():
    rows = tickets()
    found = handful.cluster(rows, 4, encoder="minilm")
    assert adjusted_rand_score([row["label"] for row in rows], found.clusters) > 0.5
    assert found.table.equals(handful.cluster([row["text"] for row in rows], 4, encoder="minilm").table)


def test_the_command_writes_a_table_and_a_page(command, shapes, tmp_path):
    folder = shutil.copytree(shapes, tmp_path / "photos")
    (folder / "bar/000.jpg").write_text("no photo")
    result = command("cluster", folder, "--effort", "quick", "--clusters", 2, "-o", "groups.csv", "--json")
    rows = read_csv(tmp_path / "groups.csv")
    assert (result.code, json.loads(result.out)["sizes"], bool(rows[0]["error"])) == (3, [6, 6], True)
    assert adjusted_rand_score([row["cluster"] for row in rows], [0] + [1] * 6 + [2] * 6) == 1
    assert len(BeautifulSoup((tmp_path / "groups.html").read_text(), "html.parser").select(".card img")) == 12
