"""What `liveness calibrate` can do at a door: record, add files, upgrade, remove and undo."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from liveness.calibration import display, findings
from liveness.calibration.calibrate import Outcome, Request, calibrate, merged
from liveness.calibration.comparison import Refusal, are_enough
from liveness.calibration.contents import Contents, same_projection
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
from liveness.model.file import load_model, shipped_model_path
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
    night: bool = False
    """Whether the takes are those of night infrared. The others are left as they are."""
    sure: bool = False
    """Whether to erase, or to accept the cost of `max_apcer`, without asking."""

    def record(self, timing: Timing, keep_images: bool) -> None:
        door = self.door
        door.store.prepare()
        source: Source = (
            DaemonSource(door, keep_images)
            if door.daemon
            else OwnSource(door, self._pipeline(), keep_images)
        )
        with contextlib.closing(source):
            contents = self._part(source.model)
            self._check_day(source.binding)
            held = "; it says `calibrating` until this ends" if door.daemon else ""
            how = "through the daemon" if door.daemon else f"from {door.camera.label}"
            self.dialog.say(f"Calibrating {door.camera.name} {how}{held}.")
            earlier = self._earlier(contents, source.binding)
            guide = Guide(source, self.dialog, timing, self.night)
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
        contents = self._part(pipeline.model)
        found = extract(takes, pipeline, partial(shaped, door.camera), self.night)
        for sentence in found.skipped:
            self.dialog.say(sentence)
        if not (found.takes and found.size):
            raise Refusal("too few takes: none of the recordings is usable")
        binding = door.binding(found.size, pipeline.kind)
        self._check_day(binding)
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
        model = self._calibration()
        self.dialog.say(f"{self.door.store.path}: {_words(model.bound_to)}")
        for title, part in (("Takes", None if self.night else model), ("Night takes", model.night)):
            if part and part.binding:
                self.dialog.say(str(display.listing(title, Contents.of(part).takes)))

    def upgrade(self) -> None:
        """Fit the stored takes again, starting from the model that the camera would now use."""
        stored, newer = self._calibration(), self._configured()
        if not (self.night or stored.binding):
            self.door.store.switch(replace(Contents.of(newer).base, night=stored.night))
            self.dialog.say("The day has no takes, and now uses the newer model as it is.")
            self._confirm_switch()
            return
        contents = self._stored()
        assert contents.model.binding
        if not same_projection(contents.base, newer):
            if not are_enough([take for take in contents.takes if take.timeline]):
                raise LivenessError(
                    "the takes hold only an earlier model's texture features, which a newer one"
                    " cannot read. They stay in use, and the shipped model has to pass each face"
                    " too. Add two takes of people and two of attacks, or start again with --fresh"
                )
            self.dialog.say(
                "The takes move to the newer classifier for the network. Their texture features"
                " fit only the earlier texture classifier, which stays."
            )
        with self._reporting_refusal():
            base = contents.moved_to(newer)
            self._fit_and_switch(contents, contents.takes, contents.model.binding, base)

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
        self._confirm_switch()

    def erase(self) -> None:
        store = self.door.store
        if self.night:
            self._erase_night()
            return
        question = f"Erase {store.path} with its takes, its pictures and its rollback?"
        if not (self.sure or self.dialog.confirm(question, False)):
            raise LivenessError("nothing was erased")
        erased = store.erase()
        self.dialog.say("\n".join(f"Erased {path}" for path in erased) or "Nothing is stored.")
        self._confirm_switch()

    def _erase_night(self) -> None:
        store, takes, model = self.door.store, self._stored().takes, self._calibration()
        question = f"Erase the night takes and the rollback of {store.path}?"
        if not (self.sure or self.dialog.confirm(question, False)):
            raise LivenessError("nothing was erased")
        if model.binding:
            store.switch(replace(model, night=None))
            store.forget_past()
            for take in takes:
                store.drop_pictures(take.id)
        else:
            store.erase()
        self.dialog.say("Erased the night calibration. At night the answer is `monochrome` again.")
        self._confirm_switch()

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

    def _fit_and_switch(
        self, contents: Contents, takes: list[Footage], binding: Binding, base: Model | None = None
    ) -> None:
        store, max_apcer = self.door.store, self.max_apcer
        if max_apcer is None and contents.notes and not self.fresh:
            max_apcer = contents.notes.max_apcer
        self.dialog.progress(f"Fitting to {len(takes)} takes")
        outcome = calibrate(contents, takes, binding, Request(max_apcer, self.night, base))
        if outcome.objections or not self._cost_agreed(outcome):
            raise findings.Rejected(outcome)
        store.switch(self._whole(outcome.model()))
        store.report.unlink(missing_ok=True)  # it describes the calibration before this one
        opening = findings.accepted(outcome, next_steps(self.door, binding))
        self.dialog.say(f"\n{display.as_text(opening, outcome)}\n")
        self.dialog.say(
            f"Calibrated {_words(binding)}{self.night * ' for the night'}: {store.path}"
        )
        try:
            self._confirm_switch()
        except LivenessError as error:
            step = Point("Next", "Mend that, or go back with `liveness calibrate --rollback`.")
            opening = Opening(f"Stored, but not in use: {error}", [step], "bad")
            raise
        finally:
            self._write_report(self.report or store.report, opening, outcome)

    def _cost_agreed(self, outcome: Outcome) -> bool:
        if self.sure or not outcome.costs:
            return True
        self.dialog.say(f"\n{findings.costly(outcome)}\n")
        return self.dialog.agrees("Switch all the same?")

    def _part(self, model: Model) -> Contents:
        """Take apart the day's or the night's model, whichever scores the takes."""
        if not self.night:
            return Contents.of(model)
        return Contents.of(model.night or Contents.of(model).base)

    def _whole(self, part: Model) -> Model:
        """Put the new day or night beside the other, which stays as it is stored."""
        stored = self._readable()
        if self.night:
            day = stored if stored and stored.binding else self._configured()
            return replace(day, night=part)
        night = stored.night if stored else None
        if night and night.binding != part.binding:
            self.dialog.say(f"The night calibration is dropped: it was of {_words(night.binding)}.")
            night = None
        return replace(part, night=night)

    def _check_day(self, binding: Binding) -> None:
        stored = self._readable() if self.night else None
        if stored and stored.binding not in (None, binding):
            raise LivenessError(
                f"the day's calibration is for {_words(stored.binding)}, and the night would be"
                f" for {_words(binding)}; calibrate the day again first, or --erase it"
            )

    def _configured(self) -> Model:
        named = self.door.camera.model
        return load_model(Path(named) if named else shipped_model_path())

    def _readable(self) -> Model | None:
        with contextlib.suppress(LivenessError):
            return self.door.calibration()
        return None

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

    def _confirm_switch(self) -> None:
        if not self.door.followed:
            return
        if self.door.status().state == "camera_down":
            self.dialog.say("The camera is down. The daemon will use this when it is back.")
        elif problem := self.door.await_switch():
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
        if stored is None or not (stored.night if self.night else stored.binding):
            # A day and a night have to share their networks.
            return Pipeline(door.files(base), use_fetched=not stored or _has_detector(stored))
        own = self._part(stored).model
        if base and self.model_named and not same_projection(load_model(base), own):
            raise LivenessError(
                f"{door.store.path} was calibrated from another model than {base}; leave out"
                " --model to add to it, give --upgrade to move its takes, or --fresh to drop them"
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

    def _calibration(self) -> Model:
        if (model := self.door.calibration()) is None:
            raise LivenessError(f"{self.door.store.path}: there is no calibration")
        return model

    def _stored(self) -> Contents:
        if not (contents := self._part(self._calibration())).takes:
            missing = "no night calibration" if self.night else "only a night calibration (--night)"
            raise LivenessError(f"{self.door.store.path}: there is {missing}")
        return contents


def _check_fits_daemon(binding: Binding, door: Door) -> None:
    status = door.status()
    running = door.binding(status.size or (binding.width, binding.height), status.pipeline)
    if running != binding:
        raise Refusal(
            f"the daemon runs {_words(running)}, and the recordings give {_words(binding)}"
            " (--config applies the camera's region to them)"
        )


def _has_detector(model: Model) -> bool:
    return bool(model.bound_to and model.bound_to.networks.detector)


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
