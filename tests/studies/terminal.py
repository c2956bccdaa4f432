"""A check that the tests of all studies share."""

import io
import os
from contextlib import redirect_stdout
from unittest import mock

from synthmark.evaluation.records import study_page
from synthmark.report.terminal import show
from synthmark.studies.pages import in_parts


def assert_reads_well_at_80_columns(result):
    """Every word of a heading, and every cell, is printed whole."""
    table = study_page(result.record["type"]).summary(result.record)
    with mock.patch.dict(os.environ, COLUMNS="80"), redirect_stdout(io.StringIO()) as output:
        for part in in_parts(table, 80):
            show(part)
    text = output.getvalue()
    wanted = [*" ".join(table.headings).split(), *(cell for row in table.rows for cell in row)]
    assert [words for words in wanted if words not in text] == [], text
    assert max(map(len, text.splitlines())) <= 80
    assert "…" not in text
