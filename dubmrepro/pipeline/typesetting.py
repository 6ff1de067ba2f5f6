"""Gives a page what only Sphinx can: numbered figures, citations, linked equations, fit to paper.

The notebook is complete without this. Nothing here adds a word or a number.
"""

import json
import re
from typing import Any

from docutils import nodes

from dubmrepro.pipeline.project import Notebook, source
from dubmrepro.pipeline.results import SCRIPT, carried

_CITATION = r"\[[^][]+\]\(\.\./book/references\.bib#(\w+)\)"
_SOLUTION_ON_PAPER = "\n\n```{raw} latex\n\\par\\textit{Solution.}\\nopagebreak\n```"


def _myst(text: str, page: str) -> str:
    text = re.sub(rf"\({_CITATION}\)", r"{cite:p}`\1`", text)
    text = re.sub(_CITATION, r"{cite:t}`\1`", text)
    text = re.sub(r"\\tag\{(\d+)\}\n\$\$", rf"$$ ({page}-\1)", text)
    return re.sub(r"([Ee]quation)\s\((\d+)\)", rf"\1 {{eq}}`{page}-\2`", text)


def for_the_book(notebook: Notebook, page: str) -> str:
    """The notebook's JSON, with the prose that its kernel wrote set like the rest."""
    cells: list[Any] = []

    def add(text: str) -> None:
        prose = {"cell_type": "markdown", "metadata": {}, "source": text}
        cells.append(prose | {"id": f"m{len(cells)}"})

    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell["source"] = _myst(source(cell), page)
        cells.append(cell)
        if "solution" in cell["metadata"].get("tags", []):  # It joins the fold that precedes it.
            opened = cells[-2]["source"].removesuffix("</details>")
            cells[-2]["source"] = opened.replace("</summary>", f"</summary>{_SOLUTION_ON_PAPER}")
            cell["metadata"].pop("jupyter", None)
            add("</details>")
        for output in list(filter(carried, cell.get("outputs", []))):
            cell["outputs"].remove(output)
            text = _myst("".join(output["data"]["text/markdown"]), page)
            if carried(output).get("caption"):
                cell["metadata"].setdefault("mystnb", {})["figure"] = {"caption": text[2:]}
            else:
                script = "".join(output["data"].get(SCRIPT, ""))
                add(f"<script>{script}</script>" if script else text)
    return json.dumps(notebook | {"cells": cells})


def for_paper(app: Any, document: Any, _: str) -> None:
    """In LaTeX, let a table run over pages, and share its width by how much each column holds."""
    for table in document.findall(nodes.table) if app.builder.format == "latex" else ():
        table["classes"] = ["longtable", "colwidths-given"]
        for k, column in enumerate(table.findall(nodes.colspec)):
            texts = [row[k].astext() for row in table.findall(nodes.row)]
            longest_word = max(map(len, " ".join(texts).split()), default=0)
            column["colwidth"] = 4 + longest_word + sum(map(len, texts)) // (4 * len(texts))
