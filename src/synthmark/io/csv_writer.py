"""Writes the CSV that pandas would, several times quicker, and with no cell that runs as a formula."""

from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from synthmark.io.dtypes import as_text
from synthmark.runtime.threads import parallel_map, spans

# A cell that a spreadsheet would run. After +, - or @ it takes a call, a link, a sum or a cell's address, so labels
# such as "-", "+44 20" and "@home" do not count. Apostrophes may come first, so that one more can always be taken off.
FORMULA = r"""(?s)'*\s*([=＝]\s*\S|[-+@＋－＠].*([(|!]|[\w"]\s*[-+*/^&=<>:]\s*[\w"$]|\b[A-Za-z]{1,3}\$?\d+\b))"""
_CELLS_AT_ONCE = 500_000  # some tens of megabytes of text


def write_csv(frame: pd.DataFrame, file: BinaryIO, separator: str, raw: bool) -> None:
    """Writes UTF-8, piece by piece. Unless `raw`, an apostrophe goes before text that looks like a formula."""
    names = _cells(pd.Series([str(name) for name in frame.columns], dtype=object), separator, raw)
    file.write(separator.join(names.to_pylist()).encode() + b"\n")
    blank = '""' if frame.shape[1] == 1 else ""  # most readers skip an empty line
    for span in spans(len(frame), _CELLS_AT_ONCE // frame.shape[1]):
        columns = [values for _, values in frame.iloc[span].items()]
        cells = parallel_map(lambda values: _cells(values, separator, raw), columns)
        lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace", null_replacement=blank)
        file.write("\n".join([*lines.to_pylist(), ""]).encode())


def _cells(values: pd.Series, separator: str, raw: bool) -> pa.Array:
    if values.dtype.kind in "iu":
        return pa.array(values).cast(pa.string())
    if values.dtype.kind == "f" and values.dtype != np.float16:
        cells = pa.array(values).cast(pa.string())
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-"))
        return pc.if_else(is_whole, pc.binary_join_element_wise(cells, ".0", ""), cells)
    codes, distinct = pd.factorize(values)
    texts = pa.array(as_text(distinct), pa.string())
    if not raw and values.dtype.kind not in "mM":
        escaped = pc.binary_join_element_wise("'", texts, "")
        texts = pc.if_else(pc.match_substring_regex(texts, f"^{FORMULA}"), escaped, texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    texts = pc.if_else(pc.match_substring_regex(texts, f'[{separator};|\t"\r\n]'), quoted, texts)
    return texts.take(pa.array(codes, mask=codes < 0))
