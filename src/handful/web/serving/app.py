"""The routes."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

from handful.data.schema import Field
from handful.errors import HandfulError
from handful.model import Model
from handful.version import __version__
from handful.web.guard import Access, guarded, refusal
from handful.web.serving import description
from handful.web.serving.answering import Answerer
from handful.web.serving.batching import Batcher
from handful.web.serving.bodies import form_rows, json_rows
from handful.web.serving.jobs import MOST_ROWS, UPLOADS, Sent, make_job

_PACKAGE = Path(__file__).parents[2]
_PAGES = _PACKAGE / "web/static/serve"


def make_app(model: Model, name: str, access: Access, most_waiting: int, most_bytes: int) -> FastAPI:
    answerer = Answerer(model)
    batcher, fields, waiting = Batcher(answerer), answerer.fields, 0
    # FastAPI's own pages for the API load their code from other sites.
    app = FastAPI(title=name, version=__version__, docs_url=None, redoc_url=None)

    @app.post(
        "/predict",
        openapi_extra={"requestBody": description.request_body(fields)},
        responses=description.responses(answerer.columns(True), answerer.columns(False)),
    )
    async def predict(
        request: Request,
        probabilities: Annotated[bool, Query(description="Add a column for each class, and unfamiliarity.")] = False,
        min_confidence: Annotated[
            float | None, Query(ge=0, le=1, description="Leave less confident predictions blank.")
        ] = None,
    ) -> Response:
        """Answer for rows in JSON, or for uploaded files."""
        nonlocal waiting
        # Counted before the body is read, so that the limit bounds memory too.
        if waiting >= most_waiting:
            return refusal(429, f"{most_waiting:,} requests are waiting already; try again", {"Retry-After": "1"})
        waiting += 1
        try:
            async with _received(request, fields) as sent:
                rows = await batcher.submit(make_job(sent, fields, probabilities, min_confidence))
        finally:
            waiting -= 1
        return Response(json.dumps({"rows": rows}, allow_nan=False), media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Whether the server is up, and how many requests it holds."""
        return {"status": "ok", "waiting": waiting}

    @app.get("/model")
    async def about() -> dict[str, Any]:
        """The model's inputs, classes and estimated score."""
        return description.about(model, name, fields)

    _add_pages(app)
    _add_errors(app)
    return guarded(app, access, most_bytes)


@asynccontextmanager
async def _received(request: Request, fields: Sequence[Field]) -> AsyncIterator[Sent]:
    """Uploads last as long as this context."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        yield json_rows(await request.body())
        return
    with TemporaryDirectory(prefix=UPLOADS) as folder:
        async with request.form(max_files=MOST_ROWS, max_fields=MOST_ROWS + len(fields)) as form:
            sent = await run_in_threadpool(form_rows, form, fields, Path(folder))
        yield sent


def _add_pages(app: FastAPI) -> None:
    def add(route: str, path: Path) -> None:
        app.add_route(route, lambda _request: FileResponse(path))

    add("/", _PAGES / "index.html")
    add("/docs", _PAGES / "docs.html")
    add("/report.css", _PACKAGE / "report/templates/style.css")
    app.mount("/static", StaticFiles(directory=_PAGES))


def _add_errors(app: FastAPI) -> None:
    @app.exception_handler(HandfulError)
    async def wrong_input(_request: Request, error: HandfulError) -> Response:
        return refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def wrong_parameter(_request: Request, error: RequestValidationError) -> Response:
        return refusal(422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()))

    @app.exception_handler(HTTPException)
    async def wrong_call(_request: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, f"{error.detail.rstrip('.')}; see /docs", dict(error.headers or {}))

    @app.exception_handler(Exception)
    async def failure(_request: Request, error: Exception) -> Response:
        return refusal(500, f"the server failed ({type(error).__name__}); its log has the details")
