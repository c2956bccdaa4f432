"""Fetches the publishers' files into a cache, where the studies read them as they were shipped."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from synthmark.runtime.progress import Progress

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
INSTALL_HINT = 'install it with pip install "synthmark[studies]"'


class Download(NamedTuple):
    """`name` is the file's in the cache. A file that its publisher keeps changing, or gives no sum for, has none."""

    name: str
    url: str
    sha256: str | None = None


APPLIANCES = Download("energydata_complete.csv", f"{UCI}/00374/energydata_complete.csv")


def fetch(downloads: Iterable[Download]) -> Path:
    """The cache's folder, with these files in it. One that is there already is not fetched again.

    The folder is SYNTHMARK_CACHE, or else `synthmark` in the user's cache.
    """
    try:
        import pooch
    except ImportError:
        raise ImportError(f"--download needs Pooch; {INSTALL_HINT}") from None

    files = list(downloads)
    cache = pooch.create(
        pooch.os_cache("synthmark"),
        base_url="",
        env="SYNTHMARK_CACHE",
        registry={file.name: file.sha256 for file in files},
        urls={file.name: file.url for file in files},
    )
    with Progress("Downloading", len(files)) as progress:
        for file in files:
            try:
                cache.fetch(file.name)
            except (OSError, ValueError) as error:
                hint = f"save it as {cache.abspath / file.name} yourself, or give --data"
                raise OSError(f"{file.url} could not be fetched ({error}); {hint}") from None
            progress.advance()
    return Path(cache.abspath)
