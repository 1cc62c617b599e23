import shutil
import socket
import threading
from http.server import ThreadingHTTPServer

import pytest
import torch
from hypothesis import settings
from loopback import Files

from epidg.data.store import opened
from epidg.records import reference
from epidg.workflow.new_project import create

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs cuda")


@pytest.fixture(scope="session")
def closed_port():
    """A loopback port that we hold and never listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(autouse=True)
def offline(monkeypatch, closed_port, tmp_path):
    """No test reaches beyond loopback, or finds weights that this machine has cached."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        value = "127.0.0.1" if name == "no_proxy" else f"http://127.0.0.1:{closed_port}"
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    # This process has read those two already.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")


@pytest.fixture(autouse=True)
def usual_floats():
    """`epidg train` switches subnormal numbers off for its process, and Hypothesis needs them."""
    yield
    torch.set_flush_denormal(False)


@pytest.fixture
def stock_project(tmp_path, monkeypatch, capsys):
    """The working directory is a new project, on the CPU."""
    root = tmp_path / "my project"
    create(root)
    capsys.readouterr()
    # Timing the cost would add a second or more to each of hundreds of launches.
    (root / "config/config.yaml").write_text("device: cpu\nestimate: false\n")
    monkeypatch.chdir(root)
    opened.cache_clear()
    return root


@pytest.fixture
def project(stock_project):
    """The same, without the stock studies."""
    shutil.rmtree("config/studies")
    (stock_project / "config/studies").mkdir()
    return stock_project


@pytest.fixture
def no_reference(stock_project, monkeypatch):
    """The project stands in for a checkout whose `reference/` has no runs yet."""
    folder = stock_project / "reference"
    folder.mkdir()
    shutil.copy(reference.FOLDER / "scoreboard.yaml", folder)
    monkeypatch.setattr(reference, "FOLDER", folder)
    for name in ("plan_of", "stamp"):  # tests add runs, which a command never does midway
        monkeypatch.setattr(reference, name, getattr(reference, name).__wrapped__)
    return folder


@pytest.fixture
def server(monkeypatch):
    files = Files()
    monkeypatch.setattr("epidg.data.download.retries.sleep", files.pauses.append)
    with ThreadingHTTPServer(("127.0.0.1", 0), files.handler()) as http:
        files.address = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield files
        http.shutdown()
