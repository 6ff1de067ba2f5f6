"""The Sphinx extension that ``_config.yml`` loads, so that plain Jupyter Book builds this book."""

import os
from typing import Any

from docutils import nodes
from sphinx.util.docutils import SphinxDirective, SphinxRole

from dubmrepro.pipeline import tables, typesetting
from dubmrepro.pipeline.project import Project
from dubmrepro.pipeline.prose import fill


class _Result(SphinxRole):
    """{result}`notebook.key:format` quotes a stored result."""

    def run(self) -> tuple[list[Any], list[Any]]:
        text = fill(f"{{{self.text}}}", Project.from_environment(self.env.srcdir).lookup, str)
        return [nodes.Text(text)], []


class _Generated(SphinxDirective):
    """Inserts the Markdown of a function of ``tables``."""

    required_arguments = 1

    def run(self) -> list[Any]:
        text = getattr(tables, self.arguments[0])(Project.from_environment(self.env.srcdir))
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def _link_repository(_: Any, config: Any) -> None:
    """Link to the repository and to Binder, if a GitHub workflow is building."""
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        theme = config.html_theme_options
        theme["launch_buttons"]["binderhub_url"] = "https://mybinder.org"
        theme["repository_url"] = f"https://github.com/{repository}"
        theme["repository_branch"] = os.environ.get("GITHUB_SHA", "main")
        theme["use_repository_button"] = theme["use_issues_button"] = True


def _read_chapter(app: Any, page: str, source: list[str]) -> None:
    folder, _, name = page.partition("/")
    if folder == "notebooks":
        run = Project.from_environment(app.srcdir).stored(name)
        source[0] = typesetting.for_the_book(run.notebook, name)
        if app.builder.format == "latex":  # Paper cannot fold plotting code away.
            source[0] = source[0].replace('"hide-input"', '"remove-input"')


def setup(app: Any) -> None:
    app.add_role("result", _Result())
    app.add_directive("generated", _Generated)
    app.connect("config-inited", _link_repository)
    # Every page is read again each time: results change behind Sphinx's back, and a page that
    # failed would otherwise pass on the second try.
    app.connect("env-get-outdated", lambda _, env, *__: env.found_docs)
    app.connect("source-read", _read_chapter)
