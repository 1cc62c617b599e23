"""How DVC is called. `integration/test_sharing.py` uses the real one."""

import json
import subprocess
from pathlib import Path

from epidg.sharing import pointers


def test_dvc_starts_once_for_more_paths_than_a_command_line_holds(monkeypatch):
    def run(arguments, input, **_):
        calls.append(json.loads(input))
        return subprocess.CompletedProcess(arguments, 0)

    calls, models = [], [Path(f"{'long' * 50}{number}.safetensors") for number in range(20_000)]
    monkeypatch.setattr(subprocess, "run", run)
    assert pointers.pull([]) == pointers.pull(models) == ""
    assert calls == [["pull", *(f"{model}.dvc" for model in models)]]
