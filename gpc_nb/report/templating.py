"""Render the Jinja templates of the batch sheets and of the book's generated pages."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from gpc_nb.text import escape_markdown, join_with_and

#: An HTML template escapes every value. A Markdown template passes users' text through `escape_markdown`.
ENVIRONMENT = Environment(
    loader=PackageLoader("gpc_nb.report"),
    autoescape=select_autoescape(["html.jinja"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
ENVIRONMENT.filters |= {
    "escape_markdown": escape_markdown,
    "join_with_and": join_with_and,
    "format_as": format,
}


def render_template(name: str, **values: Any) -> str:
    """Return the text of `templates/<name>.jinja`."""
    return ENVIRONMENT.get_template(f"{name}.jinja").render(values)
