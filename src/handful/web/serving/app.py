"""The routes."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

from handful.data.schema import Schema
from handful.model import Model
from handful.version import __version__
from handful.web.errors import add_errors
from handful.web.guard import Access, guarded, refusal
from handful.web.serving import description
from handful.web.serving.answering import Answerer
from handful.web.serving.batching import Batcher
from handful.web.serving.bodies import from_form, from_json
from handful.web.serving.jobs import Asked, Job, make_job
from handful.web.serving.rows import MOST_ROWS, Sent
from handful.web.serving.uploads import PREFIX

_PACKAGE = Path(__file__).parents[2]
_PAGES = _PACKAGE / "web/static/serve"


def make_app(model: Model, name: str, access: Access, most_waiting: int, most_bytes: int) -> FastAPI:
    answerer = Answerer(model)
    batcher, schema, waiting = Batcher(answerer), model.pipeline.schema, 0
    reader = ThreadPoolExecutor(1)  # one body at a time, since a parsed one is many times its size
    # FastAPI's own pages for the API load their code from other sites.
    app = FastAPI(title=name, version=__version__, docs_url=None, redoc_url=None)

    @app.post(
        "/predict",
        openapi_extra={"requestBody": description.request_body(schema.inputs())},
        responses=description.responses(answerer.columns(Asked(probabilities=True)), answerer.columns(Asked())),
    )
    async def predict(
        request: Request,
        probabilities: Annotated[bool, Query(description="Add a column for each class, and unfamiliarity.")] = False,
        min_confidence: Annotated[
            float | None, Query(ge=0, le=1, description="Leave less confident predictions blank.")
        ] = None,
        window: Annotated[
            str | None, Query(description="For recordings: an answer for each stretch this long, such as 3s.")
        ] = None,
    ) -> Response:
        """Answer for rows in JSON, or for uploaded files."""
        nonlocal waiting
        # Counted before the body is read, so that the limit bounds memory too.
        if waiting >= most_waiting:
            return refusal(429, f"{most_waiting:,} requests are waiting already; try again", {"Retry-After": "1"})
        waiting += 1
        try:
            async with _received(request, schema, Asked(probabilities, min_confidence, window), reader) as job:
                body = {"rows": await batcher.submit(job)}
        finally:
            waiting -= 1
        if job.findings:
            body["findings"] = [asdict(finding) for finding in job.findings]
        return Response(json.dumps(body, allow_nan=False), media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Whether the server is up, and how many requests it holds."""
        return {"status": "ok", "waiting": waiting}

    @app.get("/model")
    async def about() -> dict[str, Any]:
        """The model's inputs, classes and estimated score."""
        return description.about(model, name)

    _add_pages(app)
    add_errors(app)
    return guarded(app, access, most_bytes)


@asynccontextmanager
async def _received(request: Request, schema: Schema, asked: Asked, reader: Executor) -> AsyncIterator[Job]:
    """Uploads last as long as this context."""

    def job_of(read: Callable[..., Sent], *arguments: Any) -> Awaitable[Job]:
        return asyncio.wrap_future(reader.submit(lambda: make_job(read(*arguments), schema, asked)))

    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        yield await job_of(from_json, await request.body(), schema)
        return
    with TemporaryDirectory(prefix=PREFIX) as folder:
        async with request.form(max_files=MOST_ROWS, max_fields=MOST_ROWS + len(schema.inputs())) as form:
            job = await job_of(from_form, form, schema, Path(folder))
        yield job


def _add_pages(app: FastAPI) -> None:
    def add(route: str, path: Path) -> None:
        app.add_route(route, lambda _request: FileResponse(path))

    add("/", _PAGES / "index.html")
    add("/docs", _PAGES / "docs.html")
    add("/report.css", _PACKAGE / "report/templates/style.css")
    app.mount("/static", StaticFiles(directory=_PAGES))
