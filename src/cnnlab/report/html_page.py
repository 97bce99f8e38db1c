"""Render Markdown reports as one self-contained HTML page."""

import base64
import html
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt

from cnnlab.core.files import write_text

CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { max-width: 68rem; margin: 0 auto; padding: 1rem; font: 1rem/1.5 system-ui, sans-serif; }
body { color: #1b1f23; background: white; overflow-wrap: break-word; }
h2 { margin-top: 3rem; padding-top: 1rem; border-top: 2px solid #d0d7de; }
h4 { font-size: 1rem; }
img { display: block; max-width: 100%; margin-top: 1.5rem; }
code { font-size: 0.85em; background: #f3f4f6; padding: 0.1em 0.3em; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.3rem 0.6rem; border-bottom: 1px solid #d0d7de; text-align: left; }
td { vertical-align: top; unicode-bidi: plaintext; }
small { color: #57606a; }
summary { cursor: pointer; padding: 0.2rem 0; }
.holds { color: #005a8e; } .does-not-hold { color: #b34700; }
@media (min-width: 60rem) { h1 + .table td:nth-child(n + 3) { white-space: nowrap; } }
@media (max-width: 40rem) { table { font-size: 0.8rem; } th, td { padding: 0.25rem; } }
"""


def render_html(markdown: str, directory: Path = Path(), heading_offset: int = 0) -> str:
    """Embed the images from `directory`, and add `heading_offset` to each heading level."""

    def render_image(_: Any, tokens: Any, index: int, *__: Any) -> str:
        path = directory / unquote(tokens[index].attrs["src"])
        if not path.is_file():  # DVC removes a study's figures before it reruns the stage
            return "(The figure is missing.)"
        content = base64.b64encode(path.read_bytes()).decode()
        caption = html.escape(tokens[index].content)
        return f'<img alt="{caption}" src="data:image/png;base64,{content}">'

    parser = MarkdownIt().enable("table")
    parser.add_render_rule("image", render_image)
    parser.add_render_rule("table_open", lambda *_: '<div class="table"><table>')
    parser.add_render_rule("table_close", lambda *_: "</table></div>\n")
    for token_type in "link_open", "link_close":  # the link targets are not part of the page
        parser.add_render_rule(token_type, lambda *_: "")
    tokens = parser.parse(markdown)
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = f"h{int(token.tag[1]) + heading_offset}"
    return parser.renderer.render(tokens, parser.options, {})


def write_page(path: Path, title: str, *parts: str) -> None:
    head = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">',
        f"<title>{html.escape(title)}</title>\n<style>{STYLE}</style>",
    ]
    write_text(path, "\n".join([*head, *parts, "</html>\n"]))
