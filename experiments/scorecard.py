"""Which mechanisms of binding pass the eight tasks of the two papers?"""

from nested_models import Experiment, main, models
from nested_models.analysis import Scorecard
from nested_models.tasks import PAPER_TASKS

without_identity = models.LEXINVARIANT.replace(
    name="lexinvariant_plain", label="Lexinvariant (plain attention)", identity=False
)

experiment = Experiment(
    name="scorecard",
    models=[
        models.TRANSFORMER.replace(epochs=3),
        models.IDENTITY_ATTENTION,
        models.STATE_MARKERS,
        models.PLACES_BESIDE,
        models.PLACES_INSTEAD,
        without_identity,
        models.LEXINVARIANT,
        models.ESBN,
        models.BINDER,
    ],
    tasks=PAPER_TASKS,
    seeds=3,
    figures=[Scorecard()],
    note="Transformer is a plain baseline, and not a model of either paper. "
    "Lexinvariant has identity attention; without it, it does not fit the detection tasks.",
)

if __name__ == "__main__":
    main(experiment)
