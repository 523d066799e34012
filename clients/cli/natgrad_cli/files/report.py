"""One web page that holds a command's words and plots."""

import io
import warnings
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

from natgrad_cli.atomic import write_whole

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 1100px; margin: 2em auto; }
body { padding: 0 1em; overflow-wrap: anywhere; }
h1 { font-size: 1.5em; } h2 { font-size: 1.1em; margin: 1.8em 0 0.3em; }
ul { background: #f3f5f8; border-radius: 6px; padding: 1em 1em 1em 2.2em; }
img { width: 100%; }
"""


def write_page(path: Path, title: str, lines: list[str], figures: list[tuple[str, Any]]) -> None:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1><ul>",
        *(f"<li>{escape(line)}</li>" for line in lines),
        "</ul>",
        *(
            f'<h2>{escape(name)}</h2><img alt="{escape(name)}" src="data:image/png;base64,{_png(figure)}">'
            for name, figure in figures
        ),
        "</html>",
    ]
    write_whole(path, "\n".join(parts).encode("utf-8", "replace"))


def _png(figure: Any) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A channel's name may be in any script.
        figure.savefig(image, format="png", dpi=130)
    return b64encode(image.getvalue()).decode()
