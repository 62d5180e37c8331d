"""Gröndahl and Asokan (2022), *Do Transformers use variable binding?*"""

from dataclasses import replace
from functools import partial

from nested_models.models import BERT, ROBERTA
from nested_models.tasks import (
    COPY_DETECTION,
    COPY_REVERSE,
    COPY_REVERSE_DETECTION,
    REPETITION_DETECTION,
)
from reproduction.measures import gaps, scores
from reproduction.rules import AHEAD, LEVEL, NO_HIGHER, NO_LOWER, TOLERANCE, over, under
from reproduction.verdicts import Claim, Untested

CHANCE = 0.5
SUCCESS = 0.90
"""The first round figure above 0.86, which the paper does not count as generalising."""

MIXES, SHARED = [0, 0.01, 0.1, 0.5], [10, 20]
LEARNABLE = [COPY_DETECTION, REPETITION_DETECTION]
CLASSIFICATION = [*LEARNABLE, COPY_REVERSE_DETECTION]

f1 = partial(scores, models=[BERT, ROBERTA], shown=["f1"])
copying = partial(scores, [COPY_REVERSE], models=[BERT, ROBERTA], shown=["accuracy"])

VOCABULARY_SPLIT: list[Claim | Untested] = [
    Claim(
        "At MIX = 0, both models fit the evaluation set of each classification task",
        "table_2",
        f1(CLASSIFICATION, splits=["eval"]),
        NO_LOWER,
    ),
    Claim("Both fail once the vocabularies are swapped", "table_2", f1(CLASSIFICATION), NO_HIGHER),
    Claim(
        "The hints of MIX = 0.01 do not help them classify",
        "table_2",
        f1(CLASSIFICATION, mix=[0.01]),
        NO_HIGHER,
    ),
    Claim(
        "MIX = 0.1 helps with copy detection",
        "table_2",
        gaps(f1([COPY_DETECTION], mix=[0.1]), f1([COPY_DETECTION], mix=[0])),
        AHEAD,
    ),
    Claim(
        "It helps less than MIX = 0.5 does",
        "table_2",
        gaps(f1([COPY_DETECTION], mix=[0.5]), f1([COPY_DETECTION], mix=[0.1])),
        AHEAD,
    ),
    Claim(
        "It does not help with the other two classification tasks",
        "table_2",
        f1([REPETITION_DETECTION, COPY_REVERSE_DETECTION], mix=[0.1]),
        NO_HIGHER,
    ),
    Claim(
        "Copy and repetition detection score well in evaluation at any MIX, and on test at 0.5",
        "table_2",
        f1(LEARNABLE, splits=["eval"], mix=MIXES) + f1(LEARNABLE, mix=[0.5]),
        NO_LOWER,
    ),
    Claim(
        "At MIX = 0.1 and 0.5 with nothing shared, copy/reverse detection fails even in evaluation",
        "table_2",
        f1([COPY_REVERSE_DETECTION], splits=["eval"], mix=[0.1, 0.5]),
        NO_HIGHER,
    ),
    Claim(
        "At MIX = 0.5, classification scores the same on test as in evaluation",
        "table_2",
        gaps(f1(CLASSIFICATION, mix=[0.5]), f1(CLASSIFICATION, splits=["eval"], mix=[0.5])),
        LEVEL,
    ),
    Claim(
        "Copying/reversal is perfect in evaluation, at any MIX",
        "table_2",
        copying(splits=["eval"], mix=MIXES),
        NO_LOWER,
    ),
    Claim("It is perfect on test at MIX = 0", "table_2", copying(), NO_LOWER),
    Claim("It is perfect on test at any other MIX", "table_2", copying(mix=MIXES[1:]), NO_LOWER),
    Claim(
        "At MIX = 0, BERT and RoBERTa fare alike on every test",
        "table_2",
        gaps(f1(CLASSIFICATION, models=[BERT]), f1(CLASSIFICATION, models=[ROBERTA]))
        + gaps(copying(models=[BERT]), copying(models=[ROBERTA])),
        LEVEL,
    ),
    Claim(
        "A shared vocabulary does not help them classify at MIX = 0",
        "shared_vocabulary",
        f1(CLASSIFICATION, shared=SHARED),
        NO_HIGHER,
    ),
    Claim(
        "At MIX = 0.01, sharing 20 symbols helps with copy detection",
        "shared_vocabulary",
        gaps(f1([COPY_DETECTION], mix=[0.01], shared=[20]), f1([COPY_DETECTION], mix=[0.01])),
        over(TOLERANCE),
    ),
    Claim(
        "Yet with shared symbols at MIX = 0.01, all classification stays below chance",
        "shared_vocabulary",
        # The paper says that wrong answers outnumber right ones. Its macro recall is accuracy.
        f1(CLASSIFICATION, shown=["f1", "recall"], mix=[0.01], shared=SHARED),
        under(CHANCE),
    ),
    Claim(
        "Nor does it succeed with them at MIX = 0.1",
        "shared_vocabulary",
        f1(CLASSIFICATION, mix=[0.1], shared=SHARED),
        under(SUCCESS),
    ),
    Claim(
        "With 10 shared symbols, RoBERTa can learn copy/reverse detection",
        "shared_vocabulary",
        f1([COPY_REVERSE_DETECTION], models=[ROBERTA], mix=[0.1, 0.5], shared=[10]),
        NO_LOWER,
    ),
    Claim(
        "Copying/reversal stays perfect with a shared vocabulary",
        "shared_vocabulary",
        copying(splits=["eval", "test"], mix=MIXES, shared=SHARED),
        NO_LOWER,
    ),
    Untested(
        "Copying/reversal succeeds because the input serves as an external memory",
        "An explanation, which no score decides",
    ),
]

TABLE_2 = [c for c in VOCABULARY_SPLIT if isinstance(c, Claim) and c.experiment == "table_2"]
TABLE_2_LOWER_RATE = [
    replace(
        claim,
        experiment="table_2_lower_rate",
        measures=[measure.with_model(learning_rate=3e-4) for measure in claim.measures],
    )
    for claim in TABLE_2
]
"""The same claims by the same rules, at a tenth of the learning rate."""
