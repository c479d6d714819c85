"""The server answers as `predict` does, whatever else is being asked."""

import asyncio
import io
import re
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from samples import measurements, photo, photos, tickets

import handful
from handful.data.schema import Field
from handful.web.guard import Access
from handful.web.serving import make_app
from handful.web.serving.answering import Answerer
from handful.web.serving.batching import Batcher
from handful.web.serving.jobs import Sent, make_job


def client(model, most_waiting=64):
    return TestClient(make_app(model, "trial", Access(), most_waiting, 10**6), base_url="http://localhost")


def png(image):
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def like(rows, **tolerance):
    return [pytest.approx(row, **tolerance) for row in rows]


@pytest.fixture(scope="module")
def table():
    days = [f"{1 + row % 28:02}/{1 + row % 12:02}/2024" for row in range(60)]
    return handful.fit(measurements(task="regress") | {"seen": days})


@pytest.fixture(scope="module")
def words():
    return handful.fit(tickets(), effort="quick")


@pytest.fixture(scope="module")
def pixels(shapes):
    return handful.fit(shapes, encoder="pixels")


ROW = {"length": 31.5, "width": 1, "site": "north", "seen": "2024-04-03"}


def test_rows_get_the_columns_of_predict(table, words):
    rows = [ROW, ROW | {"id": "b7", "width": None}, ROW | {"length": "long"}]
    with client(table) as server:
        answered = server.post("/predict", json={"rows": rows}).json()["rows"]
    assert answered == like(table.predict(rows).to_dicts())
    assert [row["error"] for row in answered] == [None, None, "length is not a number: long"]
    with client(words) as server:
        response = server.post("/predict?probabilities=true&min_confidence=0.6", json={"rows": tickets()})
    assert response.json()["rows"] == like(words.predict(tickets(), probabilities=True, min_confidence=0.6).to_dicts())


def test_uploads_are_answered_in_order_and_leave_nothing_behind(pixels, tmp_path, monkeypatch, empty_cache):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    images = [photo("bar", 70), photo("disc", 71, (200, 90))]
    files = {"../bar.png": png(images[0]), "junk.jpg": b"junk", "same junk": b"junk", "disc": png(images[1])}
    with client(pixels) as server:
        rows = server.post("/predict", files=[("files", pair) for pair in files.items()]).json()["rows"]
    assert list(tmp_path.iterdir()) == []
    assert [row["id"] for row in rows] == list(files)
    assert [row["error"] for row in rows[1:3]] == [f"{n} is not an image in a known format" for n in list(files)[1:3]]
    assert [rows[0]["confidence"], rows[3]["confidence"]] == pytest.approx(
        pixels.predict(images)["confidence"].to_list()
    )


def test_a_form_joins_files_with_cells():
    images, labels = photos(6)
    model = handful.fit({"photo": images, "age": list(range(12)), "label": labels}, use=["age"], encoder="pixels")
    with client(model) as server:
        files = [("photo", ("a.png", png(image))) for image in images[:2]]
        rows = server.post("/predict", files=files, data={"age": "3"}).json()["rows"]
    expected = model.predict({"photo": images[:2], "age": [3, 3]})["confidence"].to_list()
    assert [row["confidence"] for row in rows] == pytest.approx(expected)


def test_tables_and_texts_can_be_uploaded(table, words):
    with client(table) as server:
        content = b"length;width;site;seen\n31,500;1;north;2024-04-03\n"
        assert server.post("/predict", files={"f": ("new.csv", content)}).json()["rows"] == like(
            table.predict([ROW]).to_dicts()
        )
        assert "a.png is no table" in server.post("/predict", files={"f": ("a.png", b"x")}).json()["error"]
    with client(words) as server:
        [row] = server.post("/predict", files={"f": ("mail", b"You charged me twice")}).json()["rows"]
    assert row == pytest.approx(words.predict(["You charged me twice"]).to_dicts()[0] | {"id": "mail"})


def test_a_path_is_never_opened(words, pixels, shapes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"text": name} for name in (str(tmp_path / "note.txt"), "note.txt")]
    as_words = words.predict(rows).to_dicts()
    Path("note.txt").write_text("You charged me twice, refund my invoice")
    assert words.predict(rows).to_dicts() != as_words
    with client(words) as server:
        assert server.post("/predict", json={"rows": rows}).json()["rows"] == like(as_words)
    path = str(next(shapes.rglob("*.png")))
    with client(pixels) as server:
        for body in ({"json": {"rows": [{"path": path}]}}, {"files": {"path": (None, path)}}):
            response = server.post("/predict", **body)
            assert (response.status_code, "opens no paths" in response.json()["error"]) == (422, True)


def test_other_kinds_take_lists_of_numbers_and_no_paths():
    fields = [Field("trace", "series", "input")]
    assert make_job(Sent([{"Trace": [[1, 2.5], [3, None]]}]), fields, False, None).cells == {
        "trace": [[[1, 2.5], [3, None]]]
    }
    for cell in ("trace.csv", ["trace.csv"]):
        with pytest.raises(handful.HandfulError, match="opens no paths"):
            make_job(Sent([{"trace": cell}]), fields, False, None)


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("", b"{", "not JSON"),
        ("", b"\xff\xfe\x00", "not JSON"),
        ("", b"[" * 100_000, "not JSON"),
        ("", b'[{"text": "a"}]', "under rows"),
        ("", b'{"rows": []}', "0 rows"),
        ("", b'{"rows": [{}' + b",{}" * 1000 + b"]}", "1,001 rows"),
        ("", b'{"rows": [{"\\ud800": "a"}]}', "lacks 1 column that the model reads: text"),
        ("", b'{"rows": [{"text": {"a": 1}}]}', "row 1, text"),
        ("?min_confidence=2", b'{"rows": [{"text": "a"}]}', "min_confidence"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_is_told_why(words, query, body, cause):
    with client(words) as server:
        response = server.post(f"/predict{query}", content=body)
    assert response.status_code == 422
    assert cause in response.json()["error"]


@pytest.mark.parametrize("cell", ["NaN", "1e999", "9" * 400, "true", '"\\ud800"', "1e149"], ids=lambda cell: cell[:8])
def test_an_odd_cell_is_at_worst_its_rows_error(table, cell):
    row = ", ".join(f'"{name}": {cell}' for name in ("id", *ROW))
    with client(table) as server:
        assert server.post("/predict", content=f'{{"rows": [{{{row}}}]}}').status_code == 200


def together(answer, jobs):
    """Submitted at once. Also gives the size of each batch."""
    sizes = []

    async def submit():
        batcher = Batcher(lambda batch: sizes.append(len(batch)) or answer(batch))
        return await asyncio.gather(*map(batcher.submit, jobs), return_exceptions=True)

    return asyncio.run(submit()), sizes


def test_requests_share_a_batch_but_not_a_reading_of_their_cells(table):
    changes = [{}, {"length": "1,500"}, {"width": "2,5"}, {"seen": "03/04/2024"}, {"seen": "04/30/2024"}, {"site": 7}]
    rows, answerer = [ROW | change for change in changes], Answerer(table)
    answers, sizes = together(answerer, [make_job(Sent([row]), answerer.fields, False, None) for row in rows])
    assert answers == [like(table.predict([row]).to_dicts()) for row in rows]
    assert sizes == [3, 1, 1, 1]


def test_a_failure_reaches_only_its_own_request():
    def answer(jobs):
        return [[1 / job.cells["x"][0]] for job in jobs]

    answers, _ = together(
        answer, [make_job(Sent([{"x": x}]), [Field("x", "number", "input")], False, None) for x in (1, 0, 4)]
    )
    assert (answers[0], type(answers[1]), answers[2]) == ([1], ZeroDivisionError, [0.25])


def test_past_the_limit_requests_are_turned_away_and_health_still_answers(words, monkeypatch):
    server, busy, released, answers = (
        client(words, most_waiting=1),
        threading.Event(),
        threading.Event(),
        handful.Model.answers,
    )
    monkeypatch.setattr(
        handful.Model, "answers", lambda *a, **k: busy.set() or (released.wait(60) and answers(*a, **k))
    )
    body = {"rows": [{"text": "refund"}]}
    with server, ThreadPoolExecutor() as pool:
        first = pool.submit(server.post, "/predict", json=body)
        busy.wait(60)
        refused, health = server.post("/predict", json=body), server.get("/health").json()
        released.set()
        assert (refused.status_code, refused.headers["retry-after"], health["waiting"]) == (429, "1", 1)
        assert first.result().status_code == server.post("/predict", json=body).status_code == 200


def test_openapi_names_the_columns_and_the_pages_need_nothing_from_outside(table):
    with client(table) as server:
        operation = server.get("/openapi.json").json()["paths"]["/predict"]["post"]
        for part, names in (
            (operation["requestBody"], ROW),
            (operation["responses"]["200"], table.predict([ROW]).columns),
        ):
            assert part["content"]["application/json"]["schema"]["properties"]["rows"]["items"]["required"] == list(
                names
            )
        for page in ("/", "/docs"):
            for address in re.findall(r'(?:src|href)="(?!data:)(.*?)"', server.get(page).text):
                assert "//" not in address
                assert server.get(f"/{address}").status_code == 200
        assert server.get("/nothing").json() == {"error": "Not Found; see /docs"}
