"""Two models on each task, or two audits on each ability, seed by seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pandas as pd

from nested_models.analysis import audits, captions, metrics, stored
from nested_models.analysis.cells import Pair, Variant, on_tasks, over_seeds, pairs, pick
from nested_models.analysis.figures import PairedInterval
from nested_models.analysis.frame import encoded, to_csv
from nested_models.analysis.published import published_names
from nested_models.analysis.selectors import Stored, name_of, select, selector, split_name
from nested_models.analysis.statistics import FEWEST_SEEDS, LEVEL, MOST_SEEDS
from nested_models.analysis.tables import Table, p_text, tested, to_latex
from nested_models.errors import InputError, listed, unknown
from nested_models.models import Model
from nested_models.runs.outputs import publish
from nested_models.runs.store import Store

COLUMNS = ["task", "metric", "seeds", "difference", "low", "high", "p", "p_corrected"]
_HEADER = ["Task", "Metric", "Seeds", "A", "B", "A − B", "p", "Holm p", "Outcome"]


@dataclass(frozen=True, repr=False)
class Comparison:
    table: pd.DataFrame
    """The columns of `comparison.csv`, and `seeds_needed`."""
    summary: Table
    """The same as text, with the sentences that belong with it."""
    files: list[Path]

    def __repr__(self) -> str:
        rows = pd.DataFrame(self.summary.rows, columns=self.summary.columns).to_string(index=False)
        return "\n".join([self.summary.title, rows, *self.summary.notes])


def compare_stored(
    given: Sequence[str | Model],
    store: Store,
    tasks: Sequence[str],
    metric: str | None,
    experiment: str | None,
    interval: PairedInterval,
    with_published: bool,
) -> Comparison:
    """The first less the second, written to a folder of the store. See `nested_models.compare`."""
    if interval not in get_args(PairedInterval):
        raise unknown("interval", interval, get_args(PairedInterval))
    names = [own.name if isinstance(own, Model) else str(own) for own in given]
    files = [file for name in names if (file := audits.find(name, store.root))]
    # A model's name stands for its audit only where `run` has no trial of it.
    if len(files) == 2 and not (experiment or with_published or _both_ran(names, store)):
        if metric:
            raise InputError(f"--metric {metric}: two audits are compared on their four abilities")
        stems = (file.parent.name if file.name == "audit.json" else file.stem for file in files)
        return _written(*audits.compare_audits(files, tasks, interval), store, stems)

    means = over_seeds(_scores(names, store.root, experiment, with_published))
    tasks = [name_of("task", task, means["task"].unique()) for task in tasks]
    models = dict(zip(means["model"], means["model_settings"], strict=True))
    fitting, means = [select(own, models) for own in given], on_tasks(means, tasks)
    a, b = (_only(own, others, means, models) for own, others in (fitting, fitting[::-1]))
    if a == b:
        raise InputError(f"A and B are both {a.name}; give two models, or two of its variants")
    means = pd.concat(means[means["model"] == model] for model in (a, b))
    if metric and metric not in (known := {*means.loc[means["split"] == "test", "metric"]}):
        raise unknown("metric", metric, sorted(known))
    found = list(pairs(means, metric))
    compared = {pair.a.task.name for pair in found}
    if (lacking := [name for name in tasks if name not in compared]) or not found:
        raise InputError(
            f"{a.name} and {b.name} share no seed with a test {metric or 'score'} on "
            f"{listed(lacking) or 'any task'}; run both with the same --tasks, --seeds and task "
            "settings"
        )
    table = _table(found, interval)
    stems = (
        model.name if own == model.name else selector(model, models)
        for own, model in zip(given, (a, b), strict=True)
    )
    return _written(table, _summary(means, found, table, interval), store, stems)


def _both_ran(names: Sequence[str], store: Store) -> bool:
    return {*names} <= {own.model["settings"]["name"] for own in store.records() if not own.suite}


def _written(table: pd.DataFrame, summary: Table, store: Store, stems: Iterable[str]) -> Comparison:
    texts = {"comparison.csv": to_csv(table[COLUMNS]), "comparison.tex": to_latex(summary)}
    store.prepare()
    folder = store.report_folder(store.report_name("compare", *stems))
    return Comparison(table, summary, publish(encoded(texts), folder))


def _scores(
    typed: Sequence[str], out: Path, experiment: str | None, with_published: bool
) -> pd.DataFrame:
    """The store's scores, with the published ones of A and B if those are wanted."""
    scores, known = stored.load(out, experiment), published_names()
    own = {name for model in scores["model_settings"] for name in (model.name, model.title)}
    names = {split_name(text, [*own, *known])[0].casefold() for text in typed}
    # A label stands for a published model only if none of the user's has that label.
    names -= {name.casefold() for name in own} - {*known.values()}
    published = sorted({known[name] for name in names & known.keys()})
    if with_published and published:
        scores = stored.load(out, experiment, published)
    for name in sorted({*published} - {*map(str.casefold, scores["model"].unique())}):
        why = "none of its published trials has a task and seed of yours"
        hint = why if with_published else "--with-published adds its published scores"
        raise InputError(f"{name} has no finished trial in {out}; {hint}")
    return scores


def _only(
    fitting: list[Variant], others: list[Variant], means: pd.DataFrame, models: Stored
) -> Variant:
    """The one variant that is meant, among those that ran on a task of the other model."""
    theirs = means.loc[means["model"].isin(others), "task"].unique()
    found = means.loc[means["model"].isin(fitting) & means["task"].isin(theirs), "model"].unique()
    if len(found) > 1:
        raise InputError(
            f"{found[0].name} ran with {len(found)} different settings; name one of them "
            f"({listed(selector(own, models) for own in found)}), or an experiment with only one"
        )
    return next(iter(found), fitting[0])


def _table(found: Sequence[Pair], interval: str) -> pd.DataFrame:
    tasks, gaps = [pair.a.task for pair in found], [pair.gap for pair in found]
    keys = [" ".join([task.name, *map("=".join, task.apart_from(tasks))]) for task in tasks]
    table = tested(keys, [pair.a.metric for pair in found], gaps, [interval] * len(gaps))
    needed = [
        gap.seeds_needed(LEVEL / len(gaps)) if p > LEVEL and interval == "t" else None
        for gap, p in zip(gaps, table["p_corrected"], strict=True)
    ]
    return table.assign(seeds_needed=pd.array(needed, "Int64"))


def _summary(means: pd.DataFrame, found: list[Pair], table: pd.DataFrame, interval: str) -> Table:
    rows = []
    for (a, _, gap), row in zip(found, table.itertuples(), strict=True):
        outcome = "open" if row.p > LEVEL else "open after correction"
        if row.p_corrected <= LEVEL:
            outcome = f"{'A' if row.difference > 0 else 'B'} is ahead"
        elif pd.notna(row.seeds_needed):
            outcome += f"; {row.seeds_needed} seeds"
        scores = [*(f"{term.mean:.3f}" for term in gap.terms), gap.text(kind=interval)]
        tests = p_text(row.p, row.low), p_text(row.p_corrected, row.low), outcome
        rows.append([a.task.label, metrics.title(a.metric), str(row.seeds), *scores, *tests])

    withheld = {a.task for a, _, _ in found if a.metric == metrics.WITHHELD}
    more = [
        f"On {a.task.label}, word accuracy is {gap.terms[0].mean:.3f} for A and "
        f"{gap.terms[1].mean:.3f} for B; --metric word_accuracy compares that"
        for a, _, gap in pairs(means, "word_accuracy")
        if a.task in withheld
    ]
    compared = means["task"].isin([pair.a.task for pair in found])
    more += _remarks(found, table, [task.label for task in means.loc[~compared, "task"]])
    gaps = [pair.gap for pair in found]
    said = captions.caption(pick(means[compared], "test"), more, interval, gaps)
    title = f"{found[0].a.model.label} (A) against {found[0].b.model.label} (B) on the test set"
    return Table("comparison", title, _HEADER, rows, said)


def _remarks(found: Sequence[Pair], table: pd.DataFrame, left_out: list[str]) -> list[str]:
    remarks = {
        f"{captions.P_VALUES}. Holm p is corrected across these tasks, and decides": True,
        f"With fewer than {FEWEST_SEEDS} seeds no outcome can be settled": (
            table["seeds"].min() < FEWEST_SEEDS
        ),
        f"An open case gives the seeds in all, up to {MOST_SEEDS:,}, that would settle it with a "
        "chance of 80%, if further seeds were like these": table["seeds_needed"].notna().any(),
        "Only the seeds that both models have count": any(
            len(gap) < max(a.seeds, b.seeds) for a, b, gap in found
        ),
        f"Left out for lack of paired scores: {listed(left_out)}": bool(left_out),
    }
    return [text for text, applies in remarks.items() if applies]
