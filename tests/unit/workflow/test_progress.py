"""How a launch reads its jobs' progress."""

import errno

from epidg.core.files import fingerprint
from epidg.workflow.progress.activity import ProgressReader
from epidg.workflow.progress.launch_dir import LaunchDir
from epidg.workflow.progress.reports import Report


def test_progress_opens_only_running_jobs_files_and_outlives_a_stale_handle(project, monkeypatch):
    folder, opened = LaunchDir("now"), []
    folder.save({"training": {str(job): ("mine", ["run"]) for job in range(500)}, "at_once": 1})
    folder.write(Report("0", state="ended"))
    folder.write(Report("1"))
    (reader := ProgressReader(folder)).now()

    def stale(file):
        opened.append(file)
        raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr("epidg.workflow.progress.launch_dir.read_json", stale)
    assert [report.output for report in reader.now().running] == ["1"]
    assert opened == [folder.path / "progress" / fingerprint("1")]
