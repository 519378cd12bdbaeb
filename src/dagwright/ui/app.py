"""The page's routes. A frame loads at once, and its script asks for each section as HTML. Those in `api/` give JSON."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, RedirectResponse, Response
from pydantic import BaseModel, ConfigDict

from dagwright.arrivals.actions import Action, ActionError
from dagwright.arrivals.status import MOST_PARTITIONS
from dagwright.arrivals.status import State as PartitionState
from dagwright.common.records import FormatError
from dagwright.compat import patches
from dagwright.secrets.database import report_redactor
from dagwright.ui import commands, dbt
from dagwright.ui.access import WebUser, refuse_forgery
from dagwright.ui.arrivals import Masker, awaited, read_arrivals, read_chosen, trouble, with_newest
from dagwright.ui.calendar import read_calendar
from dagwright.ui.jobs import read_jobs, read_strays
from dagwright.ui.problems import masked_problem, read_problems
from dagwright.ui.view import View, page_from, page_of
from dagwright.ui.wording import rhythm, short_duration

_HERE = Path(__file__).parent
_PARTITIONS_IN_A_ROW = 30
_ARRIVALS_ON_A_PAGE = 15
_DBT_TASKS_ON_A_PAGE = 10
_NODES_ON_A_PAGE = 15
_JOBS_ON_A_PAGE = 25
_PROBLEMS_ON_A_PAGE = 5
_STRAYS_SHOWN = 20
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
}
# Whoever writes a dbt project writes its docs. The sandbox gives them an origin of their own, wherever they are opened.
_DOCS_HEADERS = _HEADERS | {
    "Content-Security-Policy": (
        "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; "
        "style-src 'unsafe-inline'; img-src data:; font-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    ),
    "Referrer-Policy": "no-referrer",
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
    masker = Masker(user, report_redactor())
    found = read_arrivals(user, [dag_id for dag_id in user.dag_ids if view.matches(dag_id)], 0)
    counts = sum((Counter(each.counts) for each in found), Counter[PartitionState]())
    found = [each for each in found if not view.partition or each.counts[view.partition]]
    # A link from another DAG's partition does not know this one's page.
    place = next((index for index, each in enumerate(found) if each.dag_id == view.open), None)
    number = view.arrivals_page if place is None else place // _ARRIVALS_ON_A_PAGE + 1
    page = page_of(found, number, _ARRIVALS_ON_A_PAGE)
    rows = with_newest(page.items, _PARTITIONS_IN_A_ROW)
    opened = next((each for each in rows if each.dag_id == view.open), None)
    chosen = read_chosen(opened, (view.at, view.to or view.at), masker) if opened and view.at else None
    day = chosen.first.start.date() if chosen else None
    return _html(
        "arrivals.html",
        view=view,
        page=page,
        arrivals=masker.arrivals(rows),
        calendar=read_calendar(opened, view.until, masker, day) if opened and opened.partitions else None,
        chosen=chosen,
        may_act=opened and user.edits_runs(opened.dag_id),
        counts={state: counts[state] for state in get_args(PartitionState)},
    )


@app.get("/dbt")
def dbt_tasks(user: User, view: ViewQuery) -> Response:
    found = [each for each in dbt.read_tasks(user) if view.matches(each.dag_id, each.group)]
    page = page_of(found, view.dbt_page, _DBT_TASKS_ON_A_PAGE)
    rows = dbt.read_rows(page.items)
    opened = next((each for each in rows if each.task.id == view.dbt), None)
    details = opened and dbt.read_details(user, opened, view.dbt_run, report_redactor())
    nodes = [each for each in details.nodes if view.node in (None, each.state)] if details else []
    nodes_page = page_of(nodes, view.nodes_page, _NODES_ON_A_PAGE)
    return _html("dbt.html", view=view, page=page, rows=rows, details=details, nodes=nodes_page)


@app.get("/dbt/docs")
def dbt_docs(user: User, dag: str, task: str) -> Response:
    try:
        return Response(dbt.read_docs_page(user, dag, task), 200, _DOCS_HEADERS, "text/html")
    except dbt.NoDocs as error:
        raise HTTPException(404, str(error)) from None


@app.get("/jobs")
def jobs(user: User, view: ViewQuery) -> Response:
    redactor = report_redactor()
    search = {"task": (view.run or "", view.task, view.index) if view.task else None, "words": view.q.split()}
    read = partial(read_jobs, user, redactor, [view.dag] if view.dag else None, state=view.job, **search)
    counts, first = read(limit=_JOBS_ON_A_PAGE if view.jobs_page <= 1 else 0)
    page = page_from(
        lambda start: first or read(start=start, limit=_JOBS_ON_A_PAGE)[1],
        counts[view.job] if view.job else sum(counts.values()),
        view.jobs_page,
        _JOBS_ON_A_PAGE,
    )
    strays = [] if view.task or view.q else read_strays(user, redactor, _STRAYS_SHOWN)
    return _html("jobs.html", view=view, page=page, strays=strays, counts=counts)


@app.get("/problems")
def problems(user: User, view: ViewQuery) -> Response:
    redactor, found = report_redactor(), read_problems(user)
    page = page_of(found.about(view, user), view.problems_page, _PROBLEMS_ON_A_PAGE)
    return _html(
        "problems.html",
        view=view,
        page=page,
        problems=[masked_problem(each, redactor) for each in page.items],
        left_out=len(found.errors) - page.total,
        other_files=found.other_files,
        patch_problems=patches.problems(),
    )


class ActionBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    action: Action
    dag_id: str
    first: str
    last: str | None = None
    conf: str | dict[str, Any] | None = None
    dry_run: bool = False


@app.get("/api/status")
def status(
    user: User,
    dag_ids: Annotated[list[str] | None, Query()] = None,
    partitions: Annotated[int, Query(ge=0, le=MOST_PARTITIONS)] = _PARTITIONS_IN_A_ROW,
    jobs: Annotated[int, Query(ge=0, lt=2**31)] = 10,
) -> Response:
    return _json(commands.status(user, dag_ids or [], partitions, jobs))


@app.get("/api/why")
def why(user: User, dag_id: str) -> Response:
    return _json(commands.why(user, dag_id))


@app.post("/api/act", dependencies=[Depends(refuse_forgery)])
def act(user: User, body: ActionBody) -> Response:
    return _json(commands.act(user, **dict(body)))


@app.exception_handler(HTTPException)
def refused(request: Request, error: HTTPException) -> Response:
    if request.url.path.endswith("/"):
        back = f"{request.url.path}?{request.url.query}".removesuffix("?")
        login = f"{request.scope['app_root_path']}/api/v2/auth/login"
        return RedirectResponse(f"{login}?{urlencode({'next': back})}", headers=_HEADERS)
    if isinstance(error.detail, dict):
        return _json(error.detail, error.status_code)
    return Response(error.detail, error.status_code, _HEADERS, "text/plain")


@app.exception_handler(ActionError)
@app.exception_handler(FormatError)
def explained(request: Request, error: Exception) -> Response:
    code = 403 if isinstance(error, commands.Forbidden) else 400 if isinstance(error, ActionError) else 500
    return _json({"message": str(error)}, code)


@app.exception_handler(RequestValidationError)
def malformed(request: Request, error: RequestValidationError) -> Response:
    return _json({"message": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)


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
_templates.globals["rhythm"] = rhythm
_templates.filters |= {
    "awaited": awaited,
    "duration": short_duration,
    "indented": _indented,
    "number": "{:,}".format,
    "segment": partial(quote, safe=""),
    "trouble": trouble,
}


def _html(template: str, **names: Any) -> Response:
    # JSON can hold half a surrogate pair, which UTF-8 cannot.
    content = _templates.get_template(template).render(names).encode(errors="backslashreplace")
    return Response(content, headers=_HEADERS, media_type="text/html")


def _json(answer: dict[str, Any], code: int = 200) -> Response:
    return Response(json.dumps(answer), code, _HEADERS, "application/json")
