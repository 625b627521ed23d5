"""The HTML page of an evaluation or a calibration. It holds no face and loads nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import jinja2

from liveness.evaluation.opening import Opening
from liveness.evaluation.plots import WIDTH, Plot
from liveness.evaluation.tables import Table
from liveness.files import write_atomically


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Table | Plot | str | None]
    """A string is a paragraph. None is a plot that had nothing to show."""


def write_report(path: Path, title: str, opening: Opening, sections: Sequence[Section]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("liveness.evaluation", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["table"] = lambda part: isinstance(part, Table)
    page = templates.get_template("report.html").render(
        title=title,
        date=datetime.now().astimezone(),
        opening=opening,
        sections=sections,
        width=WIDTH,
    )
    write_atomically(path, page.encode(errors="replace"))
