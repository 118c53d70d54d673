"""HTML that stands alone, and in which users' text stays text."""

import base64
import hashlib
from collections.abc import Iterable
from html import escape


def document(title: str, style: str, body: str, script: str) -> str:
    """Its policy lets the browser fetch nothing, and run only this `script`."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<link rel="icon" href="data:,">\n'
        f"<title>{escape(title)}</title>\n<style>{style}</style></head>\n"
        f"<body>\n{body}\n<script>{script}</script></body></html>\n"
    )


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def table(header: Iterable[str], rows: Iterable[Iterable[str]], style: str = "") -> str:
    def line(cells: Iterable[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    head = f"<thead>{line(names, 'th')}</thead>" if (names := list(header)) else ""
    body = "\n".join(line(row, "td") for row in rows)
    return f'<div class="scroll"><table class="{style}">{head}<tbody>{body}</tbody></table></div>'
