"""`liveness evaluate`."""

import itertools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from liveness.cli.common import methods
from liveness.cli.common.methods import MBLBP_OPTIONS, choice, refuse
from liveness.cli.common.options import FILE, Number, json_option, model_options, writable

if TYPE_CHECKING:
    from liveness.papers.experiment import Experiment, Result

_OWN_OPTIONS = {
    "mblbp": (*MBLBP_OPTIONS, "sweep", "landmarks", "folds"),
    "iqa-ovlbp": ("measure",),
    "liveness": ("all_cues",),
}
_ATTEMPTS = (
    "An attempt is a short piece of a take, judged from fresh state by all of the daemon's rules."
    " Intervals come from resampling whole takes, so few takes give wide ones."
)
_FRAMES = (
    "Each frame is scored alone, and one with no face counts as rejected. APCER is the share of"
    " one kind of attack that is accepted, and BPCER that of live faces rejected; ACER is their"
    " mean. HTER is the same mean with all attacks pooled."
)


@click.command("evaluate")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--method", type=methods.METHOD, help="Train this method on DATA, then test it.")
@json_option
@click.option("--report", type=FILE, callback=writable, help="Write an HTML report.")
@click.option("--scores", type=FILE, callback=writable, help="Write each frame's score as CSV.")
@model_options
@click.option("--scenario", help="One of a public dataset's scenarios.")
@click.option("--attack", "attacks", multiple=True, metavar="KIND", help="Only these attacks.")
@click.option("--frames", type=click.IntRange(1), help="Frames to score for each camera and label.")
@click.option(
    "--fps",
    type=Number(0.1, 1000),
    help="Rate of own recordings that are folders of frames.  [default: 30]",
)
@click.option("--all-cues", is_flag=True, hidden=True)  # what `--method liveness` always does
@click.option("--sweep", is_flag=True, help="mblbp: every configuration, in every scenario.")
@choice("--folds", ("person", "frame"), "person", "mblbp: how development folds are cut.")
@choice("--landmarks", (5, 68), 5, "mblbp: 68 needs a model barred from commercial use.")
@methods.method_options
def command(data: Path, method: str | None, **options: Any) -> None:
    """Measure error rates on DATA: own recordings as <camera>/<label>/<take>, or a public dataset.

    With no --method, a finished model is measured, on frames and on attempts of 2 s.
    """
    methods.refuse_for_other_methods(method, _OWN_OPTIONS)
    if method is None:
        refuse(["together"], "needs --method")
    else:
        refuse(["model"], "cannot go with --method, which trains its own")
    if method not in (None, "liveness"):
        refuse(["second_opinion"], f"is no part of --method {method}")
    if options["sweep"]:
        refuse([*MBLBP_OPTIONS, "scores"], "cannot go with --sweep")
    _refuse_overwriting(options)

    from liveness.papers.experiment import Experiment
    from liveness.papers.regions68 import LICENCE

    if options["landmarks"] == 68:
        click.echo(LICENCE, err=True)
    shared = ("scenario", "attacks", "frames", "fps", "folds", "together", "detector")
    experiment = Experiment(data, jobs=options["jobs"] or -1, **{n: options[n] for n in shared})
    if options["sweep"]:
        _sweep(experiment, options)
    else:
        _show(_run(experiment, method, options), options)


def _refuse_overwriting(options: dict[str, Any]) -> None:
    named = ("report", "scores", "model", "detector", "second_opinion")
    files = {name: options[name].resolve() for name in named if options[name]}
    for (output, path), (other, same) in itertools.combinations(files.items(), 2):
        if path == same and output in ("report", "scores"):
            raise click.UsageError(
                f"--{output} and --{other.replace('_', '-')} name the same file, so one would"
                " overwrite the other; give each its own"
            )


def _run(experiment: "Experiment", method: str | None, options: dict[str, Any]) -> "Result":
    if method == "mblbp":
        from liveness.papers import mblbp_protocol

        configuration = methods.configuration(options)
        return mblbp_protocol.evaluate(experiment, configuration, options["landmarks"])
    if method == "iqa-ovlbp":
        from liveness.papers import cascade_protocol

        return cascade_protocol.evaluate(experiment, options["measure"])
    if method == "liveness":
        from liveness.papers import own_protocol

        return own_protocol.evaluate(experiment, options["second_opinion"])

    from liveness.evaluation.recordings import score_takes
    from liveness.pipeline import ModelFiles

    files = ModelFiles(options["model"], experiment.detector, options["second_opinion"])
    scores, used = score_takes(experiment.test_takes, files, experiment.selection, experiment.jobs)
    return experiment.measured(f"Evaluation of {experiment.name}: {used}", scores)


def _show(result: "Result", options: dict[str, Any]) -> None:
    import msgspec

    from liveness.evaluation.findings import findings
    from liveness.evaluation.plots import det_curves, histograms
    from liveness.evaluation.report import Section, write_report
    from liveness.evaluation.scores import write_csv
    from liveness.evaluation.summary import summarise
    from liveness.evaluation.tables import attempt_tables, frame_tables

    scores = result.scores
    summary = summarise(scores, result.videos)
    opening = findings(scores, summary)
    attempts, frames = attempt_tables(summary), [*result.tables, *frame_tables(summary)]
    if options["scores"]:
        write_csv(scores, options["scores"])
    if options["report"]:
        sections = [
            *([Section("Attempts", [_ATTEMPTS, *attempts])] if attempts else []),
            Section("Frames", [_FRAMES, *frames]),
            Section("Scores", [histograms(scores), det_curves({"all frames": scores})]),
        ]
        write_report(options["report"], result.title, opening, sections)
    if options["as_json"]:
        click.echo(json.dumps({**msgspec.to_builtins(summary), **result.details}))
    else:
        _print(opening, result.title, *attempts, *frames)


def _sweep(experiment: "Experiment", options: dict[str, Any]) -> None:
    from liveness.evaluation.report import Section, write_report
    from liveness.papers.mblbp_protocol import sweep, sweep_findings

    rows, tables = sweep(experiment, options["landmarks"])
    opening = sweep_findings(rows)
    if options["report"]:
        write_report(options["report"], "Regional MB-LBP", opening, [Section("Frames", tables)])
    if options["as_json"]:
        click.echo("\n".join(map(json.dumps, rows)))
    else:
        _print(opening, *tables)


def _print(*parts: object) -> None:
    click.echo(click.format_filename("\n\n".join(map(str, parts))))
