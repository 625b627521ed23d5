"""A camera's calibration on disk. Each change is one rename, so a kill leaves a working model.

Beside NAME lie NAME.previous (empty if there was no calibration), NAME.html and NAME.pictures/.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from liveness.errors import LivenessError
from liveness.files import write_atomically
from liveness.model.base import Model
from liveness.model.file import load_model, save_model


class Store:
    def __init__(self, path: Path, reader: Path | None = None) -> None:
        """Under sudo, files go to the owner of `reader`, or else of the folder that they are in."""
        self.path = path
        self._owner = (reader or next(filter(Path.exists, path.absolute().parents))).stat()
        self.previous, self.report, self.pictures = (
            path.with_name(f"{path.name}.{suffix}") for suffix in ("previous", "html", "pictures")
        )
        self._drafts, self._spare = (path.with_name(f".{path.name}.{s}") for s in ("new", "old"))
        self._as_found = self._identity()

    def prepare(self) -> None:
        """Fail now, and not after the takes, if nothing can be written here."""
        for folder in reversed(self.path.absolute().parents):
            if not folder.exists():
                folder.mkdir(0o700)
                self._hand_over(folder)
        with self._changing():
            self._drafts.mkdir(0o700)

    def switch(self, model: Model) -> None:
        """Put `model` in place, and keep what was there for `roll_back`."""
        with self._changing():
            self._drafts.mkdir(0o700)
            new = self._drafts / self.path.name
            try:
                save_model(model, new, 0o600)
            except LivenessError as error:
                raise LivenessError(str(error).replace(str(new), str(self.path))) from error
            self._hand_over(new)
            # A damaged file must not take the place of the last good one.
            if not (self.previous.exists() and self.path.exists() and not _loads(self.path)):
                self._copy_current(self._spare)
                self._spare.replace(self.previous)
            new.replace(self.path)

    def roll_back(self) -> bool:
        """Exchange the calibration with the previous one. Returns whether there is one now."""
        if not self.previous.exists():
            raise LivenessError(f"{self.path}: there is no previous calibration to go back to")
        with self._changing():
            if calibrated := self.previous.stat().st_size > 0:
                load_model(self.previous)
            self._copy_current(self._spare)
            if calibrated:
                self.previous.replace(self.path)
            else:
                self.path.unlink(missing_ok=True)
            self._spare.replace(self.previous)
            self.report.unlink(missing_ok=True)
        return calibrated

    def erase(self) -> list[Path]:
        """Delete all that was learnt from anybody's face, and return what there was."""
        if not self.path.parent.exists():
            return []
        with self._changing():
            kept = self.pictures, self.report, self.previous, self.path
            found = [path for path in kept if os.path.lexists(path)]
            _delete(*found)
        return found

    def forget_past(self) -> None:
        """Delete the rollback and the report, which hold what the calibration no longer does."""
        with self._changing():
            _delete(self.previous, self.report)

    def keep_pictures(self, take: str, pictures: Sequence[bytes]) -> None:
        for folder in (self.pictures, self.pictures / take):
            folder.mkdir(0o700, exist_ok=True)
        for number, picture in enumerate(pictures):
            write_atomically(self.pictures / take / f"{number:03}.jpg", picture, 0o600)

    def drop_pictures(self, take: str) -> None:
        _delete(self.pictures / take)

    def _hand_over(self, path: Path) -> None:
        if os.geteuid() == 0 != self._owner.st_uid:
            os.chown(path, self._owner.st_uid, self._owner.st_gid, follow_symlinks=False)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Lock the folder, and clear drafts away: this run's, and those of a killed one."""
        try:
            folder = os.open(self.path.parent, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                if self._identity() != self._as_found:
                    raise LivenessError(f"{self.path}: another command has just changed it")
                _delete(self._drafts, self._spare)
                try:
                    yield
                finally:
                    _delete(self._drafts, self._spare)
                    self._as_found = self._identity()
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise LivenessError(f"{self.path}: cannot be changed: {error.strerror}") from error

    def _copy_current(self, draft: Path) -> None:
        """A link needs no space, so a rollback works on a full disk. FAT has no links."""
        if not self.path.exists():
            draft.touch(0o600)
            return
        try:
            os.link(self.path, draft)
        except OSError:
            write_atomically(draft, self.path.read_bytes(), 0o600)
            self._hand_over(draft)

    def _identity(self) -> tuple[int, int] | None:
        try:
            found = self.path.lstat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_mtime_ns


def _loads(path: Path) -> bool:
    try:
        load_model(path)
    except LivenessError:
        return False
    return True


def _delete(*paths: Path) -> None:
    for path in filter(os.path.lexists, paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
