"""Write docs/reference.md from the commands' own help."""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from typer.main import get_command

from handful.cli.main import app, run

PAGE = Path(__file__).parents[1] / "docs/reference.md"


def reference() -> str:
    sections = ["# Reference\n"]
    for name in get_command(app).commands:
        with redirect_stdout(io.StringIO()) as text, patch.dict(os.environ, COLUMNS="200"):
            run([name, "--help"])
        sections.append(f"## {name}\n\n```text\n{text.getvalue()}```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(reference())
