"""The result of `evaluate`."""

import html
from dataclasses import dataclass
from typing import Any

from alsike._frames import converter, of_values
from alsike.options import Output, Table


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The quality of a model's lists on held-out events.

    Attributes:
        report: Every figure, as `alsike evaluate --json` gives them.
        text: The table that `alsike evaluate` prints.
        html: The report as one page, with charts and sample lists.
    """

    report: dict[str, Any]
    text: str
    html: str
    output: Output

    @property
    def metrics(self) -> Table:
        """A frame with a row for the model and for each baseline, and a column for each measure."""
        rows = {"model": self.report["model"], **self.report["baselines"]}
        measures = [name for name, value in self.report["model"].items() if isinstance(value, int | float)]
        columns = {measure: [row.get(measure) for row in rows.values()] for measure in measures}
        frame = of_values({"name": list(rows), **columns}, dict.fromkeys(measures, "float64"))
        return converter(self.output)(frame)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's styles stay out of the notebook.
        style = "width: 100%; height: 720px; border: 0"
        return f'<iframe title="alsike evaluation" sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
