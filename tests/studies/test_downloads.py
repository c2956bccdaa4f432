"""Each study reads its publisher's files as they are shipped. These are small ones in the published layouts."""

import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from typer.testing import CliRunner

from synthmark import studies
from synthmark.cli import app
from synthmark.studies.battery.data import discharges
from synthmark.studies.downloads import Download, fetch
from synthmark.studies.firefighters.data import service
from synthmark.studies.pvsgen.data import sensors


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A folder, and the address at which a server on this machine offers it."""
    folder = tmp_path / "published"
    folder.mkdir()
    monkeypatch.setenv("SYNTHMARK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_file_is_fetched_once_and_checked(publisher):
    folder, address = publisher
    (folder / "a b.csv").write_text("x\n1\n")
    file = Download("a b.csv", f"{address}/a%20b.csv", hashlib.sha256(b"x\n1\n").hexdigest())
    with pytest.raises(OSError, match="does not match"):
        fetch([file._replace(sha256="0" * 64)])
    assert (fetch([file]) / "a b.csv").read_text() == "x\n1\n"
    (folder / "a b.csv").unlink()
    assert (fetch([file]) / "a b.csv").exists()
    with pytest.raises(OSError, match=r"lost.csv could not be fetched \(404.*save it as"):
        fetch([Download("lost.csv", f"{address}/lost.csv")])


def test_the_command_runs_a_study_on_what_it_fetched(publisher, tmp_path, monkeypatch):
    folder, address = publisher
    (folder / "short.csv").write_text("speed,accidents_onsite\n1,2\n3,4\n")
    downloads = [Download("driving_event_dataset.csv", f"{address}/short.csv")]
    monkeypatch.setattr("synthmark.studies.driving.data.DOWNLOADS", downloads)
    result = CliRunner().invoke(app, ["reproduce", "driving", "--download", "-o", str(tmp_path / "out")])
    assert "driving_event_dataset.csv has 2" in " ".join(result.output.split())


@pytest.mark.parametrize("study", studies.NAMES)
def test_every_study_has_files_to_fetch(study):
    downloads = import_module(f"synthmark.studies.{study}.data").DOWNLOADS
    assert downloads and all(file.url.startswith("https://") for file in downloads)


def nasa_cell(name):
    def cycle(kind, volts):
        data = {"Voltage_measured": volts, "Current_measured": -volts / 2, "Time": 10.0 * np.arange(len(volts))}
        return kind, 24, np.zeros(6), data | {"Capacity": 1.8}

    cycles = [
        cycle("charge", np.r_[3.0, 4.0]),
        cycle("discharge", np.r_[4.0, 3.5, 3]),
        cycle("discharge", np.r_[4.1, 3]),
    ]
    fields = [(field, object) for field in ("type", "ambient_temperature", "time", "data")]
    buffer = io.BytesIO()
    savemat(buffer, {name: {"cycle": np.array(cycles, fields)}})
    return buffer.getvalue()


def test_nasa_s_archive_and_its_mat_files(tmp_path):
    inner = zipped({f"{name}.mat": nasa_cell(name) for name in ("B0005", "B0006", "B0025")})
    members = {f"5. Battery Data Set/{i}. BatteryAgingARC.zip": inner for i in (1, 2)}
    (tmp_path / "5. Battery Data Set.zip").write_bytes(zipped(members))
    cells, _ = discharges(tmp_path)
    assert list(cells) == ["B0005", "B0025"]
    assert cells["B0025"]["discharge"].tolist() == [1, 1, 1, 2, 2]
    assert cells["B0025"]["voltage_measured"].tolist() == [4, 3.5, 3, 4.1, 3]

    (tmp_path / "B0018.mat").write_bytes(nasa_cell("B0018"))
    assert list(discharges(tmp_path / "B0018.mat")[0]) == ["B0018"]
    (tmp_path / "B0018.mat").write_text("not MATLAB's")
    with pytest.raises(ValueError, match="layout of NASA's"):
        discharges(tmp_path / "B0018.mat")


def test_the_archives_of_sensor_data(tmp_path):
    with tarfile.open(tmp_path / "SMNI_CMI_TRAIN.tar.gz", "w:gz") as archive:
        for trial, channels in enumerate([("FP1", "nd"), (), ("FP1", "nd")]):
            lines = ["# co2a0000364.rd", "# 3.906000 msecs uV", f"# S1 obj , trial {trial}"]
            for channel in channels:
                lines += [
                    f"# {channel} chan 0",
                    *(f"{trial} {channel} {step} {step - trial}.5" for step in range(2, 5)),
                ]
            content = gzip.compress("\n".join(lines).encode())
            member = tarfile.TarInfo(f"SMNI_CMI_TRAIN/co2a0000364/co2a0000364.rd.00{trial}.gz")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    motion = "Index,Arrival_Time,Creation_Time,x,y,z,User,Model,Device,gt\n"
    motion += "".join(f"{i},{i},{i},{i}.5,0.25,9.8,{'ab'[i // 3]},gear,gear_1,null\n" for i in range(6))
    members = {f"Activity recognition exp/Watch_{sensor}.csv": motion for sensor in ("accelerometer", "gyroscope")}
    (tmp_path / "Activity recognition exp.zip").write_bytes(zipped(members))
    air = "Date;Time;CO(GT);PT08.S1(CO);;\n"
    air += "".join(f"10/03/2004;1{i}.00.00;2,6;{value};;\n" for i, value in enumerate([1360, -200, 1400]))
    (tmp_path / "AirQualityUCI.zip").write_bytes(zipped({"AirQualityUCI.csv": air}))

    runs = {sensor.kind: [run.tolist() for run in sensor.runs] for sensor in sensors(tmp_path)}
    assert runs["gas"] == [[1360, 1380, 1400]]
    assert runs["EEG"] == [[2.5, 3.5, 4.5], [0.5, 1.5, 2.5]]
    assert runs["accelerometer"][::3] == runs["gyroscope"][::3] == [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]]


def test_montgomery_s_own_headers(tmp_path, rng):
    stamps = pd.date_range("2015-12-10", periods=200, freq="37h")
    calls = {"lat": rng.normal(40, 0.1, 200), "lng": rng.normal(-75, 0.1, 200), "desc": "MAIN ST; Station 3;"}
    calls |= {"zip": np.nan, "title": "EMS: FALL", "timeStamp": stamps, "twp": "NORRISTOWN", "addr": "MAIN ST", "e": 1}
    pd.DataFrame(calls).to_csv(tmp_path / "911.csv", index=False)
    assert service(tmp_path).calls["hour"].tolist() == stamps.hour.tolist()
