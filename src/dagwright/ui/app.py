"""The page's routes. A frame loads at once, and its script asks for each section as HTML."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import FileResponse, RedirectResponse, Response

from dagwright.arrivals.status import State as PartitionState
from dagwright.common.records import FormatError
from dagwright.compat import patches
from dagwright.offload.history import State as JobState
from dagwright.secrets.database import report_redactor
from dagwright.ui.access import WebUser
from dagwright.ui.arrivals import awaited, masked_arrival, read_arrivals, read_calendar, rhythm, trouble
from dagwright.ui.jobs import read_jobs, read_strays, short_duration, show_jobs
from dagwright.ui.problems import masked_problem, read_problems
from dagwright.ui.view import View, page_of

_HERE = Path(__file__).parent
_PARTITIONS_IN_A_ROW = 30
_ARRIVALS_ON_A_PAGE = 15
_JOBS_ON_A_PAGE = 25
_PROBLEMS_ON_A_PAGE = 5
_STRAYS_SHOWN = 20
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
}

User = Annotated[WebUser, Depends(WebUser)]
ViewQuery = Annotated[View, Query()]

# Airflow leaves a plugin's routes open, so the login is asked for here, once for all of them.
app = FastAPI(openapi_url=None, dependencies=[Depends(WebUser)])


@app.get("/")
def frame() -> Response:
    return _html("page.html")


@app.get("/page.css")
def stylesheet() -> Response:
    return FileResponse(_HERE / "static" / "page.css", media_type="text/css", headers=_HEADERS)


@app.get("/page.js")
def script() -> Response:
    return FileResponse(_HERE / "static" / "page.js", media_type="text/javascript", headers=_HEADERS)


@app.get("/arrivals")
def arrivals(user: User, view: ViewQuery) -> Response:
    redactor = report_redactor()
    wanted = [dag_id for dag_id in user.dag_ids if view.matches(dag_id)]
    found = read_arrivals(user, wanted, _PARTITIONS_IN_A_ROW)
    counts = Counter(partition.state for each in found for partition in each.partitions)
    if view.partition:
        found = [each for each in found if any(partition.state == view.partition for partition in each.partitions)]
    page = page_of(found, view.arrivals_page, _ARRIVALS_ON_A_PAGE)
    opened = next((each for each in page.items if each.dag_id == view.open and each.partitions), None)
    return _html(
        "arrivals.html",
        view=view,
        page=page,
        arrivals=[masked_arrival(each, redactor) for each in page.items],
        calendar=read_calendar(opened, view.until, redactor) if opened else None,
        counts={state: counts[state] for state in get_args(PartitionState)},
    )


@app.get("/jobs")
def jobs(user: User, view: ViewQuery) -> Response:
    redactor = report_redactor()
    found = [job for job in read_jobs(user, [view.dag] if view.dag else None) if view.includes(job)]
    counts = Counter(job.state for job in found)
    page = page_of([job for job in found if view.job in (None, job.state)], view.jobs_page, _JOBS_ON_A_PAGE)
    return _html(
        "jobs.html",
        view=view,
        page=page,
        jobs=show_jobs(page.items, user, redactor),
        strays=[] if view.task or view.q else read_strays(user, redactor, _STRAYS_SHOWN),
        counts={state: counts[state] for state in get_args(JobState)},
    )


@app.get("/problems")
def problems(user: User, view: ViewQuery) -> Response:
    redactor = report_redactor()
    found = [each for each in read_problems(user) if view.matches(each.file)]
    page = page_of(found, view.problems_page, _PROBLEMS_ON_A_PAGE)
    return _html(
        "problems.html",
        view=view,
        page=page,
        problems=[masked_problem(each, redactor) for each in page.items],
        patch_problems=patches.problems(),
    )


@app.exception_handler(HTTPException)
def not_logged_in(request: Request, error: HTTPException) -> Response:
    if request.url.path.endswith("/"):
        back = f"{request.url.path}?{request.url.query}".removesuffix("?")
        login = f"{request.scope['app_root_path']}/api/v2/auth/login"
        return RedirectResponse(f"{login}?{urlencode({'next': back})}", headers=_HEADERS)
    return Response(error.detail, error.status_code, _HEADERS, "text/plain")


@app.exception_handler(FormatError)
def unreadable(request: Request, error: Exception) -> Response:
    return Response(str(error), 500, _HEADERS, "text/plain")


def _indented(text: str) -> str:
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return text


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "awaited": awaited,
    "duration": short_duration,
    "indented": _indented,
    "rhythm": rhythm,
    "segment": partial(quote, safe=""),
    "trouble": trouble,
}


def _html(template: str, **names: Any) -> Response:
    # JSON can hold half a surrogate pair, which UTF-8 cannot.
    content = _templates.get_template(template).render(names).encode(errors="backslashreplace")
    return Response(content, headers=_HEADERS, media_type="text/html")
