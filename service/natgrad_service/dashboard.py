"""The dashboard as one page that needs no other file, so that it can ask for a token that it lacks."""

import base64
import hashlib
import json
from functools import cache
from pathlib import Path

from starlette.responses import HTMLResponse

_HERE = Path(__file__).parent
# A wheel carries the files inside this package.
_WEB = _HERE / "web" if (_HERE / "web").is_dir() else _HERE.parents[1] / "clients/web"
_START = 'import "dashboard/main.js";'


def response(admitted: bool) -> HTMLResponse:
    page, policy = _page()
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}
    if admitted:
        return HTMLResponse(page, headers=headers)
    return HTMLResponse(page, 401, headers | {"WWW-Authenticate": "Bearer"})


@cache
def _page() -> tuple[str, str]:
    modules = {"natgrad": _WEB / "natgrad.js"}
    modules |= {path.relative_to(_WEB).as_posix(): path for path in sorted(_WEB.glob("dashboard/**/*.js"))}
    imports = json.dumps({"imports": {name: _as_url(name, path) for name, path in modules.items()}})
    style = (_WEB / "dashboard/style.css").read_text("utf-8")
    scripts = f'<script type="importmap">{imports}</script><script type="module">{_START}</script>'
    assets = f"<style>{style}</style>{scripts}"
    policy = (
        f"default-src 'none'; script-src data: {_digest(imports)} {_digest(_START)}; "
        f"style-src {_digest(style)}; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return (_WEB / "dashboard/index.html").read_text("utf-8").replace("<!-- assets -->", assets), policy


def _as_url(name: str, path: Path) -> str:
    source = path.read_bytes() + f"\n//# sourceURL={name}".encode()
    return f"data:text/javascript;base64,{base64.b64encode(source).decode()}"


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
