"""Results that show themselves in a notebook: code, pictures and the report."""

import base64
import functools
import html
from pathlib import Path

from . import _errors, _options
from ._source import Source


class Code(str):
    """C as text. A notebook shows it highlighted."""

    __slots__ = ()

    def _repr_markdown_(self) -> str:
        fence = "```"
        while fence in self:
            fence += "`"
        return f"{fence}c\n{self.rstrip()}\n{fence}"


class Picture:
    """A drawing of `tilewright plot`. A notebook shows it, and `save` writes it to a file."""

    def __init__(self, source: Source, *words: str) -> None:
        """The picture that `tilewright plot WORDS` draws of `source`, once it is asked for."""
        self._source = source
        self._words = words

    @functools.cached_property
    def svg(self) -> str:
        """The picture as SVG."""
        return self._draw("svg").decode()

    def save(self, file: _options.StrPath) -> None:
        """Write it in the format that the file's name ends in, such as `.svg` or `.png`."""
        Path(file).write_bytes(self._draw(Path(file).suffix.removeprefix(".")))

    def __repr__(self) -> str:
        return f"<Picture of the {self._words[0]} of {Path(self._source.name).name}>"

    def _repr_svg_(self) -> str:
        return self.svg

    def _draw(self, ending: str, warns: bool = True) -> bytes:
        return self._source.command("plot", *self._words, output=f"picture.{ending}", warns=warns)

    def _svg_if_any(self) -> str | None:
        """For an object that draws itself unasked. If it cannot, a notebook shows its text."""
        try:
            return self._draw("svg", warns=False).decode()
        except _errors.Error:
            return None

    def _image_if_any(self) -> str:
        """The same as an element of HTML."""
        svg = self._svg_if_any()
        if svg is None:
            return ""
        data = base64.b64encode(svg.encode()).decode()
        description = html.escape(repr(self).strip("<>"))
        source = f"data:image/svg+xml;base64,{data}"
        return f'<img alt="{description}" style="vertical-align: top" src="{source}">'


def view_flags(view: _options.View) -> list[str]:
    """The keywords of a picture as words of the command line."""
    return _options.flags(_options.checked(view, _options.View))


class Report:
    """The interactive page of `tilewright report`. A notebook shows it inline.

    Attributes:
        html: The whole page, which needs no other file.
        height: The pixels that it takes in a notebook.
    """

    def __init__(self, page: str, height: int) -> None:
        """Hold the text of a page."""
        self.html = page
        self.height = height

    def save(self, file: _options.StrPath) -> None:
        """Write the page to a file."""
        Path(file).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Report of {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and scripts stay apart from the notebook's. Its links to
        # its own sections would lead to the notebook's address, were it not for the base.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="Report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: {int(self.height)}px; border: 1px solid #ccc" '
            f'srcdoc="{html.escape(page)}"></iframe>'
        )
