"""The commit that a problem's file comes from, which pairs our timing with published ones."""

import hashlib
import subprocess
from pathlib import Path


class Clone:
    """What HEAD holds under a folder. Outside a git clone, or without git, it holds nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.commit = self._git("rev-parse", "HEAD").strip()
        entries = self._git("ls-tree", "-rz", "--full-name", "HEAD").split("\0")
        self.blobs = {
            path: stated.rpartition(" ")[2]
            for stated, _, path in (entry.partition("\t") for entry in entries)
        }

    def _git(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self.folder, capture_output=True, check=True
            )
        except (OSError, subprocess.CalledProcessError):
            return ""
        return done.stdout.decode(errors="replace")

    def commit_of(self, path: str, source: str) -> str | None:
        """None for a file that was edited, since it is no longer that commit's problem."""
        content = source.encode()
        blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False)
        return self.commit if self.blobs.get(path) == blob.hexdigest() else None
