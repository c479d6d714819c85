from bs4 import BeautifulSoup
from samples import measurements, photos, tickets

import handful

MARKUP = '<script>alert("x")</script><img src=x onerror=y>'


def report_of(model, folder):
    model.save(folder / "model")
    return BeautifulSoup((folder / "model.html").read_text(), "html.parser")


def test_the_report_shows_the_fit_and_needs_nothing_else(tmp_path):
    images, labels = photos(10)
    labels[0] = "bar"
    model = handful.fit(images, labels, effort="quick")
    page = report_of(model, tmp_path)
    assert page.select_one(".headline b").text == f"{model.estimate.value:.1%}"
    assert [cell.text for cell in page.select(".confusion td")] == ["10", "1", "·", "9"]
    assert [card.select_one(".note").text for card in page.select(".card")] == ["row 1"]
    assert {tag["src"][:11] for tag in page.select("[src]")} == {"data:image/"}
    assert len(page.select("svg")) == 2
    assert not page.select("script, link, [href]")


def test_numbers_get_a_plot_of_predicted_against_true(tmp_path):
    assert len(report_of(handful.fit(measurements(task="regress")), tmp_path).select("circle.dots")) == 60


def test_users_text_stays_text(tmp_path):
    rows = [{MARKUP: row["text"] + MARKUP, "label": row["label"] + MARKUP} for row in tickets()]
    model = handful.fit(rows, effort="quick")
    handful.explain(model, rows[:1], data=rows, output=tmp_path / "why.html")
    for page in (report_of(model, tmp_path), BeautifulSoup((tmp_path / "why.html").read_text(), "html.parser")):
        assert MARKUP in page.text
        assert not page.select("script, [onerror]")
