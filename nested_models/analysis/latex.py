"""Tables as LaTeX, for `\\input`. They need the package booktabs, and a long one longtable."""

import re
from collections.abc import Iterable

from nested_models.analysis.tables import Table

_LINES_ON_A_PAGE = 50
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {chr(code): " " for code in (*range(32), 127)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        # At the start of a row, these would be read as arguments of the `\\` before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": r"\textendash{}",
        "…": r"\dots{}",
    }
)


def to_latex(table: Table) -> str:
    """A float that shrinks to the width of the text, or a longtable if it needs several pages."""
    alignment = "l" * table.label_columns + "r" * (len(table.header) - table.label_columns)
    caption = rf"\caption{{{escape(' '.join([f'{table.title}.', *table.notes]))}}}"
    head = [r"\toprule", *_groups(table), _row(table.columns), r"\midrule"]
    body = [*map(_row, table.rows), r"\bottomrule"]
    if sum(max(text.count("\n") + 1 for text in row) for row in table.rows) > _LINES_ON_A_PAGE:
        lines = [
            r"% \usepackage{booktabs,longtable}",
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{alignment}}}",
            *(rf"{caption} \\", *head, r"\endfirsthead", *head, r"\endhead", *body),
            r"\end{longtable}}",
        ]
    else:
        lines = [
            r"% \usepackage{booktabs,graphicx}",
            r"\begin{table}\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"{caption}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\end{tabular}}"),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    """LaTeX that prints this text."""
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def _row(texts: Iterable[str]) -> str:
    return " & ".join(map(_cell, texts)) + r" \\"


def _cell(text: str) -> str:
    lines = r" \\ ".join(map(escape, text.split("\n")))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines}\end{{tabular}}" if "\n" in text else lines


def _groups(table: Table) -> list[str]:
    names, rules, first = [], [], 1
    for name, span in table.groups:
        names.append(rf"\multicolumn{{{span}}}{{c}}{{{escape(name)}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
        first += span
    return [" & ".join(names) + r" \\", "".join(rules)] if names else []
