"""Miller et al. (2022), *Attention Is Not Enough*."""

from nested_models.models import OL_IL, OL_IND, OL_IT, OT_IL, OT_IT
from nested_models.tasks import FC, NF, SA, SG
from reproduction.measures import gaps, scores
from reproduction.rules import AHEAD, NOT_AHEAD, PERFECT, over, under
from reproduction.verdicts import Claim, Untested

HIGH = 0.90
"""The paper counts OL/IL's "over 90%" as "nearly 100%"."""
POOR = 0.65
"""The higher of the two bounds under which the paper calls a score poor."""

WORDS, LETTERS = ["word_accuracy"], ["letter_accuracy"]
ALL = [SG, SA, FC, NF]
TRANSFORMERS = [OL_IT, OT_IT]
NEURAL = [OL_IL, OL_IT, OT_IL, OT_IT]

ROLE_FILLER: list[Claim | Untested] = [
    Claim(
        "All five models do well on SG and SA, by words and by letters",
        "figure_2",
        scores([SG, SA], [*NEURAL, OL_IND], WORDS + LETTERS),
        over(HIGH),
        stated="near 1; OL/IL over 0.90",
    ),
    Claim(
        "OL/IL is poor on FC, by words and by letters",
        "figure_2",
        scores([FC], [OL_IL], WORDS + LETTERS),
        under(0.40),
        stated="under 0.40",
    ),
    Claim(
        "OL/IL is poor on NF, by words and by letters",
        "figure_2",
        scores([NF], [OL_IL], WORDS + LETTERS),
        under(POOR),
        stated="under 0.65",
    ),
    Claim(
        "OL/IL finds FC even harder than NF",
        "figure_2",
        gaps(scores([NF], [OL_IL], WORDS), scores([FC], [OL_IL], WORDS)),
        AHEAD,
    ),
    Claim(
        "OL/IL gets more letters right than words, on each task",
        "figure_2",
        gaps(scores(ALL, [OL_IL], LETTERS), scores(ALL, [OL_IL], WORDS)),
        AHEAD,
    ),
    Untested(
        "When it errs, OL/IL names the trained filler that fits best",
        "Its errors lean that way, but are seldom a trained filler: [a test of the answers]"
        "(../inspection.md#the-closest-filler-test)",
    ),
    Claim(
        "An outer Transformer gains the inner LSTM nothing significant, on any task",
        "figure_2",
        gaps(scores(ALL, [OT_IL], WORDS), scores(ALL, [OL_IL], WORDS)),
        NOT_AHEAD,
    ),
    Claim(
        "OL/IL beats OT/IL on SG and SA",
        "figure_2",
        gaps(scores([SG, SA], [OL_IL], WORDS), scores([SG, SA], [OT_IL], WORDS)),
        AHEAD,
    ),
    Claim(
        "Inner Transformers beat OL/IL on FC and NF",
        "figure_2",
        gaps(scores([FC, NF], TRANSFORMERS, WORDS), scores([FC, NF], [OL_IL], WORDS)),
        AHEAD,
    ),
    Claim(
        "OT/IT is perfect on SG, SA and FC",
        "figure_2",
        scores([SG, SA, FC], [OT_IT], WORDS + LETTERS),
        PERFECT,
        stated="1.00",
    ),
    Claim(
        "Inner Transformers are poor by words on NF",
        "figure_2",
        scores([NF], TRANSFORMERS, WORDS),
        under(POOR),
    ),
    Claim(
        "They are poor nowhere else: by words on the other tasks, or by letters on any",
        "figure_2",
        scores([SG, SA, FC], TRANSFORMERS, WORDS) + scores(ALL, TRANSFORMERS, LETTERS),
        over(POOR),
    ),
    Claim(
        "OL/IND is all but perfect on every task",
        "figure_2",
        scores(ALL, [OL_IND], WORDS + LETTERS),
        PERFECT,
        stated="near 1",
    ),
    Claim(
        "OL/IND beats the other four models on NF",
        "figure_2",
        gaps(scores([NF], [OL_IND], WORDS), scores([NF], NEURAL, WORDS)),
        AHEAD,
    ),
    Untested(
        "Reinforcement learning makes OL/IND slow to train",
        "Our gates are NumPy and our networks Keras: times would compare code, not methods",
    ),
]
