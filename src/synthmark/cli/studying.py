"""`reproduce` and `dispatch`."""

import shutil
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import synthmark as sm
from synthmark import studies
from synthmark.cli.common import command, finish, resuming, say
from synthmark.cli.options import REPORT_FOLDER, Device, Entity, Folder, ReadingOptions, Seed, Time, flag
from synthmark.cli.outputs import reporting_to, require_safe_outputs

Study = StrEnum("Study", studies.NAMES)  # type: ignore[misc]
_OF_STREAMS = " or ".join(studies.OF_STREAMS)


def _stream_option(words: str, **settings: Any) -> Any:
    return typer.Option(help=f"{_OF_STREAMS}: {words}", hidden=not studies.OF_STREAMS, **settings)


@command
def reproduce(
    study: Study,
    data: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A folder or file of real data; else SYNTHMARK_DATA, else simulations."),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the publishers' files into a cache, and run on those.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Follow the paper's protocol, which can take hours.")] = False,
    output: Folder = REPORT_FOLDER,
    seed: Seed = 0,
    device: Device = "auto",
    target: Annotated[str | None, _stream_option("the column of your own stream to predict.", metavar="COL")] = None,
    rule: Annotated[str | None, _stream_option("what is rare: labels, values or changes.")] = None,
    detrend: Annotated[int | None, _stream_option("subtract a trailing median.", min=1, metavar="STEPS")] = None,
    training_share: Annotated[float | None, _stream_option("the earlier part's share.  [default: 0.8]")] = None,
    time: Time = None,
    entity: Entity = None,
) -> None:
    """Run a paper's experiments, and show our figures beside its own."""
    from synthmark.evaluation.records import study_page
    from synthmark.studies.downloads import fetch
    from synthmark.studies.pages import in_parts

    given = {
        "target": target,
        "rule": rule,
        "detrend": detrend,
        "training_share": training_share,
        "time": time,
        "entity": entity,
    }
    stream = {name: value for name, value in given.items() if value is not None}
    if stream and study not in studies.OF_STREAMS:
        raise ValueError(f"{flag(next(iter(stream)))} is for the {_OF_STREAMS or 'stream'} study only")
    if download and data:
        raise ValueError("give --data or --download, not both")
    if download:
        data = fetch(import_module(f"synthmark.studies.{study}.data").DOWNLOADS)
    with reporting_to([output], [data]), resuming(output):
        run = import_module(f"synthmark.studies.{study}.run")
        result = run.reproduce(data, full=full, seed=seed or 0, device=device, **stream)
        say(result.record["data"]["name"] + ".")
        summary = study_page(study).summary(result.record)
        finish(result, output, in_parts(summary, shutil.get_terminal_size().columns))


@command
def dispatch(
    incidents: Annotated[
        Path, typer.Argument(help="Real or synthetic calls, with latitude and longitude, or x and y.")
    ],
    stations: Annotated[Path, typer.Option(metavar="FILE", help="Places, and a column for each vehicle type.")],
    rules: Annotated[Path, typer.Option(metavar="FILE", help="Incident types, and the vehicles that each needs.")],
    start: Annotated[str, typer.Option(metavar="COL", help="When a call comes in.")] = "start",
    duration: Annotated[str, typer.Option(metavar="COL", help="Its minutes, or its end time.")] = "duration",
    incident: Annotated[str, typer.Option(metavar="COL", help="Its type.")] = "incident",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="The calls, with how each fared.")
    ] = None,
    *,
    reading: ReadingOptions,
) -> None:
    """Simulate sending the nearest free vehicles to each call."""
    from synthmark.io.files import require_writable, write
    from synthmark.report.page import Table
    from synthmark.report.terminal import show

    if output:
        require_writable(output)
    require_safe_outputs([output], [incidents, stations, rules])
    calls = reading.read(incidents)
    response = sm.simulate_dispatch(
        calls, reading.read(stations), reading.read(rules), start=start, duration=duration, incident=incident
    )
    rows = [[str(name), *(f"{count:,}" for count in counts)] for name, *counts in response.vehicles.itertuples()]
    show(Table(["Vehicle", "Fleet", "Needed", "Sent"], rows))
    say(str(response))
    if output:
        served = calls.merge(response.calls, how="left", left_index=True, right_index=True, suffixes=("", "_simulated"))
        write(served, output)
