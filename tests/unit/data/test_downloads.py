import hashlib
import io
import json
import random
import socket
import tarfile
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from pathlib import Path

import pytest
from helpers import put, tarred, zipped

from epidg.data.download.archives import unpack
from epidg.data.download.files import download
from epidg.data.download.source import Source
from epidg.errors import DownloadFailed, UserError

BODY = random.Random(0).randbytes(2_000_000)
CUT = 700_000
SHA256 = hashlib.sha256(BODY).hexdigest()
PAGE = b"\n<!DOCTYPE html><html><body>Quota exceeded</body></html>"


def get(folder, *sources, progress=lambda *_: None):
    return download([Source(file="data.bin", **source) for source in sources], folder, progress)


def test_sources_are_tried_in_order_and_each_failure_is_explained(server, closed_port, tmp_path):
    wrong = server.put("wrong", BODY[::-1])
    bad = {
        "no connection": {"url": f"http://127.0.0.1:{closed_port}/x"},
        "HTTP 404": {"url": f"{server.address}/gone"},
        "it sent a web page": {"url": server.put("page", PAGE)},
        "it sent a Git LFS pointer": {"url": server.put("lfs", b"version https://git-lfs.example")},
        "wrong checksum: its sha256": {"url": wrong, "sha256": SHA256},
        "wrong checksum: its md5": {"url": wrong, "md5": hashlib.md5(BODY).hexdigest()},
        "wrong size": {"url": wrong, "bytes": 5},
    }
    with pytest.raises(DownloadFailed) as error:
        get(tmp_path, *bad.values())
    for line, (reason, source) in zip(str(error.value).splitlines(), bad.items(), strict=True):
        assert line.startswith(f"  {source['url']}: {reason}")
    assert not list(tmp_path.glob("data.bin*"))

    blob = hashlib.sha1(b"blob 2000000\0" + BODY).hexdigest()
    good = {"url": server.put("good", BODY), "git_blob": blob}
    assert (
        get(tmp_path, *bad.values(), good, {"url": f"{server.address}/never"}).read_bytes() == BODY
    )
    assert server.requests[-1] == ("good", 0)


def test_an_unknown_checksum_is_recorded_and_a_file_is_fetched_once(server, tmp_path):
    source, seen = {"url": server.put("a", BODY)}, []
    get(tmp_path, source, progress=lambda *report: seen.append(report))
    get(tmp_path, source)
    assert server.requests == [("a", 0)]
    assert seen[-1] == ("downloading data.bin", len(BODY), len(BODY))
    receipt = json.loads((tmp_path / "data.bin.download.json").read_text())
    assert (receipt["sha256"], receipt["checked"]) == (SHA256, False)


@pytest.mark.parametrize("refusals", [1, 2])
def test_a_busy_server_costs_no_bytes_and_the_lab_can_read_the_file(server, tmp_path, refusals):
    server.cuts["a"], server.errors_of_ranges = [CUT], [429] * refusals
    file = get(tmp_path, {"url": server.put("a", BODY)})
    assert file.read_bytes() == BODY and server.requests[-1][1] > 0 and not server.errors_of_ranges
    (tmp_path / "new").touch()
    assert file.stat().st_mode == (tmp_path / "new").stat().st_mode


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_connection_is_resumed_if_the_server_can(server, tmp_path, ranges):
    server.ranges, server.cuts["a"], server.errors["a"] = ranges, [CUT] * 4, [503]
    assert get(tmp_path, {"url": server.put("a", BODY)}).read_bytes() == BODY
    assert (server.requests[-1][1] > CUT) == ranges


@pytest.mark.parametrize("later", [BODY, BODY[::-1]], ids=["same file", "changed file"])
def test_the_next_launch_carries_on_only_if_a_change_would_show(server, tmp_path, later):
    check = {"sha256": SHA256} if later == BODY else {}
    server.cuts["a"] = [CUT] + [0] * 100
    with pytest.raises(DownloadFailed, match="cut off"):
        get(tmp_path, {"url": server.put("a", BODY), **check})
    assert not (tmp_path / "data.bin").exists()
    server.cuts.clear()
    assert get(tmp_path, {"url": server.put("a", later), **check}).read_bytes() == later
    assert bool(server.requests[-1][1]) == (later == BODY)


@pytest.mark.parametrize("as_date", [False, True])
def test_a_server_is_told_who_asks_and_given_the_pause_that_it_asks_for(
    server, tmp_path, monkeypatch, as_date
):
    now = int(time.time())
    monkeypatch.setattr("epidg.data.download.retries.time", lambda: now)
    server.errors["a"] = [429]
    server.retry_after = formatdate(now + 300, usegmt=True) if as_date else "300"
    assert get(tmp_path, {"url": server.put("a", BODY)}).read_bytes() == BODY
    assert sum(server.pauses) == 300 and server.agent.startswith("epidg/")


def test_a_server_that_asks_for_hours_is_not_asked_again(server, tmp_path):
    server.errors["a"], server.retry_after = [429], "7200"
    with pytest.raises(DownloadFailed, match="HTTP 429. The host asks to wait 120 minutes"):
        get(tmp_path, {"url": server.put("a", BODY)})
    assert len(server.requests) == 1 and not server.pauses


def test_a_busy_server_is_waited_for_for_minutes_but_not_for_ever(server, tmp_path):
    server.errors["a"] = [503, 408, 500] * 4
    assert get(tmp_path, {"url": server.put("a", BODY)}).read_bytes() == BODY
    assert sum(server.pauses) == 0.5 + 1 + 2 + 4 + 8 + 16 + 32 + 5 * 60

    server.errors["a"] = [503] * 100
    with pytest.raises(DownloadFailed, match="HTTP 503, after trying for 1[45] minutes"):
        get(tmp_path / "again", {"url": server.put("a", BODY)})


def test_a_job_can_be_stopped_while_it_waits(server, tmp_path):
    def stop_after_three_seconds(what, done, total):
        if "waiting" in what and "HTTP 429" in what and done == 3:
            raise KeyboardInterrupt

    server.errors["a"], server.retry_after = [429], "600"
    with pytest.raises(KeyboardInterrupt):
        get(tmp_path, {"url": server.put("a", BODY)}, progress=stop_after_three_seconds)
    assert sum(server.pauses) == 3


def test_a_host_that_never_answers_is_given_up_at_once(server, closed_port, tmp_path):
    with pytest.raises(DownloadFailed, match="no connection"):
        get(tmp_path, {"url": f"http://127.0.0.1:{closed_port}/x"})
    assert sum(server.pauses) < 2


@pytest.fixture
def dropping_port():
    """A loopback port that hangs up in the middle of the TLS handshake."""

    def hang_up():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    connection.recv(65536)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=hang_up, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("failure", ["TLS failed", "no connection", "HTTP 403", "a web page"])
def test_the_partial_file_outlives_any_failure(
    server, dropping_port, closed_port, tmp_path, failure
):
    source = {"url": server.put("a", BODY), "sha256": SHA256}

    def break_the_host(what, done, total):
        if failure == "TLS failed":
            server.redirects["a"] = f"https://127.0.0.1:{dropping_port}/a"
        elif failure == "no connection":
            server.redirects["a"] = f"http://127.0.0.1:{closed_port}/a"
        elif failure == "HTTP 403":
            server.errors["a"] = [403]
        else:
            server.content["a"], server.ranges = PAGE, False

    server.cuts["a"] = [CUT]
    with pytest.raises(DownloadFailed, match=failure):
        get(tmp_path, source, progress=break_the_host)
    server.redirects, server.errors, server.ranges = {}, {}, True
    server.put("a", BODY)
    assert get(tmp_path, source).read_bytes() == BODY
    assert server.requests[-1][1] > 0


def with_link(kind):
    raw = io.BytesIO()
    with tarfile.open(fileobj=raw, mode="w") as archive:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = kind, "../.."
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("out/escaped"), io.BytesIO())
    return raw.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda root: zipped({"../../escaped": "x"}), "outside its folder"),
        (lambda root: zipped({"a\\..\\..\\..\\escaped": "x"}), "outside its folder"),
        (lambda root: tarred({f"{root}/escaped": "x"}), "outside its folder"),
        (lambda root: tarred({"in.tar": tarred({"../../escaped": "x"})}), "outside its folder"),
        (lambda root: with_link(tarfile.SYMTYPE), "is a link"),
        (lambda root: with_link(tarfile.LNKTYPE), "is a link"),
        (lambda root: zipped({"zeros": bytes(2_000_000)}), "max_unpacked_gb"),
        (
            lambda root: tarred({f"{n}.zip": zipped({"z": bytes(400_000)}) for n in range(3)}),
            "limit",
        ),
        (lambda root: tarred({"a": BODY[:400_000]})[:100_000], "damaged or cut short"),
        (lambda root: zipped({"a": BODY[:400_000]})[:100_000], "damaged or cut short"),
    ],
)
def test_a_bad_archive_leaves_nothing(tmp_path, make, message):
    archive = put(tmp_path / "archive", make(tmp_path))
    with pytest.raises(UserError, match=message):
        unpack(archive, tmp_path / "unpacked/here", 1_000_000)
    files = {path.name for path in tmp_path.rglob("*") if path.suffix != ".lock"}
    assert files == {"archive", "unpacked"}


def test_nested_archives_are_unpacked_and_junk_is_not(tmp_path):
    outer = tarred({"./a.tar": tarred({"a/one": "1"}, "w"), "__MACOSX/._a": "", "b/two": "2"})
    unpack(put(tmp_path / "archive", outer), tmp_path / "out", 1e6)
    files = {p.relative_to(tmp_path / "out") for p in (tmp_path / "out").rglob("*") if p.is_file()}
    assert files == {Path("a/one"), Path("b/two")}
