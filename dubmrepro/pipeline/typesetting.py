"""Gives a chapter what only Sphinx can: numbered figures, a bibliography and linked equations.

The notebook is complete without this. Nothing here adds a word or a number.
"""

import json
import re

from nbformat.v4 import new_markdown_cell

from dubmrepro.pipeline.project import Notebook, source
from dubmrepro.pipeline.results import SCRIPT, carried

_CITATION = r"\[[^][]+\]\(\.\./book/references\.bib#(\w+)\)"
_SOLUTION_ON_PAPER = "\n\n```{raw} latex\n\\par\\textit{Solution.}\\nopagebreak\n```"


def _myst(text: str, page: str) -> str:
    text = re.sub(rf"\({_CITATION}\)", r"{cite:p}`\1`", text)
    text = re.sub(_CITATION, r"{cite:t}`\1`", text)
    # On paper the table of verdicts may run over pages. The end of its cell closes the fence.
    text = re.sub(r"^(?=\| Claim \| Ours)", ":::{table}\n:class: longtable\n:widths: 6 3 2\n", text)
    text = re.sub(r"\\tag\{(\d+)\}\n\$\$", rf"$$ ({page}-\1)", text)
    return re.sub(r"([Ee]quation)\s\((\d+)\)", rf"\1 {{eq}}`{page}-\2`", text)


def for_the_book(notebook: Notebook, page: str) -> str:
    """The notebook's JSON, with the prose that its kernel wrote set like the rest."""
    cells: list[dict] = []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell["source"] = _myst(source(cell), page)
        cells.append(cell)
        if "solution" in cell["metadata"].get("tags", []):  # It joins the fold that precedes it.
            opened = cells[-2]["source"].removesuffix("</details>")
            cells[-2]["source"] = opened.replace("</summary>", f"</summary>{_SOLUTION_ON_PAPER}")
            cell["metadata"].pop("jupyter", None)
            cells.append(new_markdown_cell("</details>"))
        for output in list(filter(carried, cell.get("outputs", []))):
            cell["outputs"].remove(output)
            text = _myst("".join(output["data"]["text/markdown"]), page)
            if carried(output).get("caption"):
                cell["metadata"].setdefault("mystnb", {})["figure"] = {"caption": text[2:]}
            else:
                script = "".join(output["data"].get(SCRIPT, ""))
                cells.append(new_markdown_cell(f"<script>{script}</script>" if script else text))
    return json.dumps(notebook | {"cells": cells})
