"""Asking the page's routes, for `--url`. It needs no Airflow on this machine."""

import ipaddress
import json
import os
import re
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

from dagwright.cli.options import fail, refuse
from dagwright.common.text import printable

TOKEN_VARIABLE = "DAGWRIGHT_TOKEN"
HTTP_VARIABLE = "DAGWRIGHT_ALLOW_HTTP"
_SECONDS = 120
# People paste the address of the page that they are looking at.
_PAGE = re.compile(r"/plugin/dagwright(/.*)?$|/api/v2/?$|/+$")


class _NoRedirects(HTTPRedirectHandler):
    """The token would go along, to any host."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def base_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        refuse("--url must be Airflow's address, such as https://airflow.example.com.")
    if "@" in parts.netloc:
        refuse(f"--url takes no user or password. Put a token in {TOKEN_VARIABLE}.")
    return f"{parts.scheme}://{parts.netloc}{quote(_PAGE.sub('', parts.path), safe='/%')}"


def ask(url: str, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    base = base_url(url)
    route, headers = f"{base}/dagwright/api/{command}", {"Authorization": f"Bearer {_token(base)}"}
    host = urlsplit(base).hostname or ""
    is_local, trusted = _is_this_machine(host), re.split(r"[\s,]+", os.environ.get(HTTP_VARIABLE, "").lower())
    if base.startswith("http:") and not is_local and host not in trusted:
        refuse(
            f"The token would travel unencrypted to {base}, so nothing was sent. Use https. "
            f"On a network that you trust, set {HTTP_VARIABLE}={host}."
        )
    # A proxy would see the token, and has another localhost.
    opener = build_opener(_NoRedirects, ProxyHandler({} if is_local else None))
    if command == "act":
        request = Request(route, json.dumps(arguments).encode(), headers | {"Content-Type": "application/json"})
    else:
        request = Request(f"{route}?{urlencode(arguments, doseq=True, errors='replace')}", headers=headers)
    try:
        try:
            with opener.open(request, timeout=_SECONDS) as response:
                answer = _json(response.read())
        except HTTPError as error:
            _explain(error, base)
            answer = {}
    except (OSError, HTTPException, UnicodeError) as error:
        # urllib gives a reason only if the request could not be sent.
        is_in_doubt = command == "act" and not arguments["dry_run"] and not hasattr(error, "reason")
        advice = "\nThe request may have been taken. Airflow's audit log says if it was." if is_in_doubt else ""
        fail(f"Could not reach {base}: {printable(str(getattr(error, 'reason', error)))}{advice}")
    # Airflow answers any address that it does not know with its own page, and a gateway may answer with JSON.
    if ("arrivals" if command == "status" else "summary") not in answer:
        fail(
            f"{base} does not serve Dagwright's routes. Give Airflow's address, with its path prefix if it has one, "
            "and install this version of Dagwright where its API server runs."
        )
    return answer


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    # Airflow prints 0.0.0.0 as its address.
    return address.is_loopback or address.is_unspecified


def _token(base: str) -> str:
    token = re.sub(r"(?i)^bearer +", "", os.environ.get(TOKEN_VARIABLE, "").strip().strip("\"'"))
    if not token:
        refuse(f"--url needs a token in {TOKEN_VARIABLE}. Airflow gives one at {base}/auth/token.")
    if not re.fullmatch(r"[!#-~]+", token):
        refuse(f"{TOKEN_VARIABLE} must hold the token alone: the value of `access_token`.")
    return token


def _explain(error: HTTPError, base: str) -> None:
    """Returns only if the route is not there."""
    answer = _json(error.read())
    if isinstance(message := answer.get("message"), str):
        (refuse if error.code == 400 else fail)("\n".join(map(printable, message.split("\n"))))
    if error.code in (401, 403):
        fail(f"{base} did not accept the token in {TOKEN_VARIABLE}. It may have expired.")
    if 300 <= error.code < 400:
        target = printable(error.headers.get("Location", "").partition("?")[0])
        fail(f"{base} redirects to {target}. If that is Airflow, give its address; the token is not sent on.")
    if error.code not in (404, 405):
        fail(f"{base} answered {error.code} {printable(error.reason)}.")


def _json(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}
