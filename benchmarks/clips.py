"""The CPU time of a clip's dense trajectories: python benchmarks/clips.py FOLDER_OF_CLIPS"""

import sys
import time
from pathlib import Path

from measuring import ratio, spread

from epidg.data import video
from epidg.data.kinds import FILE_KINDS
from epidg.data.readers.folders import samples_under

MOST_CLIPS = 60

if __name__ == "__main__":
    clips = list(samples_under(Path(sys.argv[1]), FILE_KINDS["videos"]))
    seconds, tracks = [], []
    for clip in clips[:: max(1, len(clips) // MOST_CLIPS)]:
        started = time.process_time()
        tracks.append(int(video.describe(clip).any(axis=1).sum()))
        seconds.append(time.process_time() - started)
    print(f"{len(seconds)} clips: {spread(seconds)} CPU seconds, {spread(tracks, 0)} tracks")
    ratio("CPU seconds for a clip", seconds, [1] * len(seconds), most=0.5)
