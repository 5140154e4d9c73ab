"""`labelproof llm`: labels from a language model."""

import sys
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backend.cli import text_options
from backend.cli.options import AsJson, DataDir
from backend.cli.progress import progress_bar
from backend.cli.terminal import plain, print_json
from backend.cli.text_options import LabelColumn, Labels, MirroredProject, TextColumn, TextFile, figure
from ls_bridge.errors import InputError

if TYPE_CHECKING:
    from active_learning.llm.labeller import Labeller
    from active_learning.llm.opinions import Opinion
    from backend.weak.llm_report import LlmReport
    from backend.weak.texts import Texts


def llm(
    file: TextFile = None,
    project: MirroredProject = None,
    out: Annotated[Path | None, typer.Option(help="Write the model's labels as CSV.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the requests, and send none.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Try only this many texts, drawn at random.")
    ] = None,
    labels: Labels = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Have the language model of labelproof.toml label texts, and score it against people."""
    from msgspec.structs import replace

    from active_learning.lanes import content_of
    from backend.files.texts import MACHINE
    from backend.settings import load_settings
    from backend.weak import llm_report
    from backend.weak.sources import start_labeller

    settings = load_settings(data_dir=data_dir)
    texts, own = text_options.read_texts(
        settings, file, project, labels=labels, text_column=text_column, label_column=label_column, out=out
    )
    if len(texts.choices) < 2:
        raise InputError('The model needs two or more labels to choose from. List them, as in --labels "spam,ham".')
    started = start_labeller(settings, own, texts.choices, texts.project)
    if started is None:
        raise InputError(
            "The LLM labeller is off. To send texts to a model, set `llm_url` at the top of labelproof.toml, "
            f"and `llm_model` under [{text_options.settings_table(project)}]."
        )
    labeller, cache = started
    asked = dict(islice(llm_report.texts_to_ask(texts.rows, skip_labelled=project is not None).items(), limit))
    labeller.add(asked)
    if not dry_run:
        _work(labeller)
    opinions, failed, progress = labeller.opinions(), labeller.failed(), labeller.progress()
    audit = {content_of(row.text) for row in texts.rows if row.audit}
    report = llm_report.LlmReport(
        model=own.llm_model,
        source=f"{MACHINE} ({own.llm_model})",
        dry_run=dry_run,
        texts=len(asked),
        answered=len(opinions),
        failed=len(failed),
        waiting=len(asked) - len(opinions) - len(failed),
        requests_sent=progress.sent,
        requests_needed=progress.waiting,
        requests_allowed=cache.allowance(),
        review=llm_report.review_counts({key: opinion for key, opinion in opinions.items() if key not in audit}),
        against_people=llm_report.scores(texts.rows, opinions),
        problem=progress.problem or next(iter(failed.values()), None),
    )
    report = replace(report, advice=llm_report.advice(report))
    if report.problem and not opinions:
        raise InputError(plain(report.problem))
    if out and opinions and not dry_run:
        _write(out, texts, opinions, failed, report.source)
    if as_json:
        print_json(report)
    else:
        _show(report, out if opinions else None, is_project=project is not None)
    if progress.stuck:
        raise InputError(plain(f"Stopped early, with all answers kept for the next run. {progress.problem}"))


def _work(labeller: "Labeller") -> None:
    waiting, told = labeller.progress().waiting, set()
    try:
        with progress_bar("Requests", waiting) as advance:
            while labeller.work(0.2) and not (progress := labeller.progress()).stuck:
                advance(waiting - progress.waiting)
                waiting = progress.waiting
                if progress.problem and progress.problem not in told and sys.stderr.isatty():
                    told.add(progress.problem)
                    print(plain(f"{progress.problem} Trying again."), file=sys.stderr)
    finally:
        labeller.close()


def _write(
    out: Path, texts: "Texts", opinions: Mapping[int, "Opinion"], failed: Mapping[int, str], source: str
) -> None:
    from active_learning.lanes import content_of
    from agreement.report.spreadsheet import Cell

    def cells(content: int) -> tuple[Cell, ...]:
        if (opinion := opinions.get(content)) is None:
            return None, None, "failed" if content in failed else None, None
        other = next((texts.choices[label].label for label in opinion.labels if label != opinion.label), None)
        return texts.choices[opinion.label].label, other, opinion.review(content), source

    rows = ((row, cells(content_of(row.text))) for row in texts.rows if not row.audit)
    text_options.write_labels(out, ("label", "other_run", "review", "source"), rows)


def _show(report: "LlmReport", out: Path | None, *, is_project: bool) -> None:
    from agreement.wording import counted

    lines = [f"{report.model} has labelled {report.answered:,} of {counted(report.texts, 'different text')}."]
    if report.dry_run:
        lines.append(
            f"The rest take {counted(report.requests_needed, 'request')}, and the cap allows "
            f"{report.requests_allowed:,}. Nothing was sent."
        )
    else:
        review = report.review
        lines[0] += f" This run made {counted(report.requests_sent, 'request')}."
        lines.append(
            f"For people first: {review['conflicting']:,} where the two runs conflict, {review['unsure']:,} unsure, "
            f"and a random sample of {review['sample']:,}."
        )
    for score in report.against_people:
        noun = "audit task" if score.basis == "audit" else "non-audit task" if is_project else "text"
        kappa, sure = score.cohen_kappa, score.accuracy_when_sure
        lines += [
            "",
            f"Model against people, on {counted(kappa.n, noun)}:",
            f"  Cohen's kappa   {kappa.reason if kappa.value is None else figure(kappa, percent=False)}",
            f"  Same label      {figure(score.accuracy)}",
            f"  When sure       {f'{figure(sure)} of {sure.n:,}' if sure.n else sure.reason}",
        ]
    notes = [*([report.problem] if report.problem and report.failed else []), *report.advice]
    lines += ["", *(f"• {note}" for note in notes)] if notes else []
    if out and not report.dry_run:
        lines.append(f"Wrote {out}, marked as model-labelled.")
    for line in lines:
        typer.echo(plain(line))
