"""What `liveness calibrate` can do at a door: record, add files, remove, roll back and erase."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from liveness.calibration import display, findings
from liveness.calibration.calibrate import Outcome, calibrate, merged
from liveness.calibration.comparison import Refusal
from liveness.calibration.contents import Contents
from liveness.calibration.footage import Footage, attack_kind
from liveness.calibration.guided.guide import Dialog, Guide, Timing
from liveness.calibration.guided.next_steps import next_steps
from liveness.calibration.guided.sources import DaemonSource, OwnSource, Source
from liveness.calibration.guided.target import Door
from liveness.calibration.recordings import extract
from liveness.capture.camera import shaped
from liveness.errors import LivenessError
from liveness.evaluation.opening import Opening, Point
from liveness.model.base import Binding, Model
from liveness.model.file import load_model
from liveness.pipeline import Pipeline
from liveness.training.takes import LIVE, Take


@dataclass(frozen=True)
class Actions:
    door: Door
    dialog: Dialog
    fresh: bool = False
    """Whether to drop the takes of the calibration that is there."""
    max_apcer: float | None = None
    report: Path | None = None
    model_named: bool = False
    """Whether the command line, and not a config, names the camera's model."""

    def record(self, timing: Timing, keep_images: bool) -> None:
        door = self.door
        door.store.prepare()
        source: Source = (
            DaemonSource(door, keep_images)
            if door.daemon
            else OwnSource(door, self._pipeline(), keep_images)
        )
        with contextlib.closing(source):
            contents = Contents.of(source.model)
            held = "; it says `calibrating` until this ends" if door.daemon else ""
            how = "through the daemon" if door.daemon else f"from {door.camera.label}"
            self.dialog.say(f"Calibrating {door.camera.name} {how}{held}.")
            earlier = self._earlier(contents, source.binding)
            guide = Guide(source, self.dialog, timing)
            self._record_until_accepted(guide, contents, earlier)
        for take, pictures in guide.pictures.items():
            door.store.keep_pictures(take, pictures)
        if guide.pictures:
            self.dialog.say(f"The faces are in {door.store.pictures}.")

    def add_files(
        self, live: Sequence[Path], attacks: Sequence[Path], kind: str | None, fps: float | None
    ) -> None:
        labelled = [(p, LIVE) for p in live] + [(p, kind or attack_kind(p)) for p in attacks]
        takes = [Take.at(path, self.door.camera.name, label, fps) for path, label in labelled]
        with self._reporting_refusal():
            self._add(takes)

    def _add(self, takes: Sequence[Take]) -> None:
        door = self.door
        door.store.prepare()
        pipeline = self._pipeline()
        contents = Contents.of(pipeline.model)
        found = extract(takes, pipeline, partial(shaped, door.camera))
        for sentence in found.skipped:
            self.dialog.say(sentence)
        if not (found.takes and found.size):
            raise Refusal("too few takes: none of the recordings is usable")
        binding = door.binding(found.size, pipeline.kind)
        if door.followed:
            _check_fits_daemon(binding, door)
        elif contents.takes and not self.fresh and contents.model.binding != binding:
            raise LivenessError(
                f"the calibration is for {_words(contents.model.binding)}, and these recordings"
                f" are of {_words(binding)};"
                " check --camera and --config, or give --fresh to drop its takes"
            )
        self._fit_and_switch(
            contents, merged(self._earlier(contents, binding), found.takes), binding
        )

    def list_takes(self) -> None:
        contents = self._stored()
        self.dialog.say(f"{self.door.store.path}: {_words(contents.model.binding)}")
        self.dialog.say(str(display.listing(contents.takes)))

    def remove(self, names: Sequence[str]) -> None:
        contents = self._stored()
        assert contents.model.binding
        gone = {_named(contents.takes, name).id for name in names}
        kept = [take for take in contents.takes if take.id not in gone]
        try:
            with self._reporting_refusal():
                self._fit_and_switch(contents, kept, contents.model.binding)
        except Refusal as refusal:
            raise LivenessError(
                f"{refusal}. Nothing was removed: add takes first, or use --rollback or --erase"
            ) from refusal
        for take in gone:
            self.door.store.drop_pictures(take)

    def roll_back(self) -> None:
        calibrated = self.door.store.roll_back()
        back = "the previous calibration" if calibrated else "no calibration"
        self.dialog.say(f"{self.door.store.path}: back to {back}. --rollback again undoes this.")
        self._confirm_switch(load_model(self.door.store.path) if calibrated else None)

    def erase(self, sure: bool) -> None:
        store = self.door.store
        question = f"Erase {store.path} with its takes, its pictures and its rollback?"
        if not (sure or self.dialog.confirm(question, False)):
            raise LivenessError("nothing was erased")
        erased = store.erase()
        self.dialog.say("\n".join(f"Erased {path}" for path in erased) or "Nothing is stored.")
        self._confirm_switch(None)

    def _record_until_accepted(
        self, guide: Guide, contents: Contents, earlier: list[Footage]
    ) -> None:
        while True:
            guide.record_round()
            try:
                with self._reporting_refusal():
                    if not guide.takes:
                        raise Refusal("nothing was recorded")
                    takes = merged(earlier, guide.takes)
                    self._fit_and_switch(contents, takes, guide.source.binding)
                return
            except Refusal as refusal:
                self.dialog.say(f"\n{self.door.camera.name} is {refusal}.")
                if not self.dialog.confirm("Record more takes and fit again?", False):
                    raise LivenessError("the model is unchanged") from refusal

    def _fit_and_switch(self, contents: Contents, takes: list[Footage], binding: Binding) -> None:
        store, max_apcer = self.door.store, self.max_apcer
        if max_apcer is None and contents.notes and not self.fresh:
            max_apcer = contents.notes.max_apcer
        self.dialog.progress(f"Fitting to {len(takes)} takes")
        outcome = calibrate(contents, takes, binding, max_apcer)
        if outcome.objections:
            raise findings.Rejected(outcome)
        store.switch(model := outcome.model())
        store.report.unlink(missing_ok=True)  # it describes the calibration before this one
        opening = findings.accepted(outcome, next_steps(self.door, binding))
        self.dialog.say(f"\n{display.as_text(opening, outcome)}\n")
        self.dialog.say(f"Calibrated {_words(binding)}: {store.path}")
        try:
            self._confirm_switch(model)
        except LivenessError as error:
            step = Point("Next", "Mend that, or go back with `liveness calibrate --rollback`.")
            opening = Opening(f"Stored, but not in use: {error}", [step], "bad")
            raise
        finally:
            self._write_report(self.report or store.report, opening, outcome)

    @contextlib.contextmanager
    def _reporting_refusal(self) -> Iterator[None]:
        """Report a refusal, and leave no earlier report that could be taken for this run's."""
        try:
            yield
        except Refusal as refusal:
            opening, usual = findings.refused(refusal), self.door.store.report
            outcome = refusal.outcome if isinstance(refusal, findings.Rejected) else None
            self.dialog.say(f"\n{display.as_text(opening, outcome) if outcome else opening}\n")
            paths = [self.report, usual if usual.exists() else None]
            for path in dict.fromkeys(path.absolute() for path in paths if path):
                self._write_report(path, opening, outcome)
            raise

    def _write_report(self, path: Path, opening: Opening, outcome: Outcome | None) -> None:
        try:
            display.write_html(path, self.door.camera.name, opening, outcome)
        except LivenessError as error:  # the decision stands, so this is no failure of it
            with contextlib.suppress(OSError):
                path.unlink()
            self.dialog.say(f"No report: {error}")
        else:
            self.dialog.say(f"Report: {path}")

    def _confirm_switch(self, model: Model | None) -> None:
        if not self.door.followed:
            return
        if self.door.status().state == "camera_down":
            self.dialog.say("The camera is down. The daemon will use this when it is back.")
        elif problem := self.door.await_switch(model):
            raise LivenessError(f"the daemon does not accept this: {problem}")
        else:
            self.dialog.say("The daemon has switched.")

    def _pipeline(self) -> Pipeline:
        """Use the stored calibration, whose takes fit no other projection, or else the base."""
        door = self.door
        base = Path(door.camera.model) if door.camera.model else None
        try:
            stored = None if self.fresh else door.calibration()
        except LivenessError as error:
            self.dialog.say(f"Starting afresh: {error}")
            stored = None
        if stored is None:
            return Pipeline(door.files(base))
        if base and self.model_named and not _same_projection(load_model(base), stored):
            raise LivenessError(
                f"{door.store.path} was calibrated from another model than {base}; leave out"
                " --model to add to it, or give --fresh to drop its takes"
            )
        return Pipeline(door.files(door.store.path))

    def _earlier(self, contents: Contents, binding: Binding) -> list[Footage]:
        if self.fresh or not contents.takes:
            return []
        if contents.model.binding != binding:
            self.dialog.say(f"Starting afresh: the takes were of {_words(contents.model.binding)}.")
            return []
        self.dialog.say(f"Adding to {len(contents.takes)} earlier takes.")
        return contents.takes

    def _stored(self) -> Contents:
        if (model := self.door.calibration()) is None:
            raise LivenessError(f"{self.door.store.path}: there is no calibration")
        return Contents.of(model)


def _check_fits_daemon(binding: Binding, door: Door) -> None:
    status = door.status()
    running = door.binding(status.size or (binding.width, binding.height), status.pipeline)
    if running != binding:
        raise Refusal(
            f"the daemon runs {_words(running)}, and the recordings give {_words(binding)}"
            " (--config applies the camera's region to them)"
        )


def _same_projection(one: Model, other: Model) -> bool:
    first, second = (Contents.of(model).classifier.projection for model in (one, other))
    return np.array_equal(first.axes, second.axes)


def _named(takes: Sequence[Footage], name: str) -> Footage:
    found = [take for take in takes if name.lower() == take.id or name == take.name]
    if len(found) != 1:
        problem = "several takes are" if found else "no take is"
        raise LivenessError(f"{problem} called {name!r}; --list shows each one's id")
    return found[0]


def _words(binding: Binding | None) -> str:
    if binding is None:
        return "no particular camera"
    turned = f", turned by {binding.rotation}" if binding.rotation else ""
    return f"{binding.camera} ({binding.width}x{binding.height}{turned}, {binding.pipeline})"
