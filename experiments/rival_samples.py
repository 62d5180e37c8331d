"""Do the Abstractor and dual attention learn a relation from fewer examples, as their papers say?"""

from nested_models import Experiment, main
from nested_models.analysis import Curves
from nested_models.models import ABSTRACTOR, DUAL_ATTENTION, FORGETTING
from nested_models.tasks import MATCH_TO_SAMPLE

# Without its resets, it is the Transformer that the rivals are built on.
plain = FORGETTING.replace(name="plain", label="Plain Transformer", resets=0)

experiment = Experiment(
    name="rival_samples",
    models=[m.replace(epochs=2, learning_rate=0.002) for m in (plain, ABSTRACTOR, DUAL_ATTENTION)],
    tasks=[MATCH_TO_SAMPLE.replace(withheld=0, test_size=1_000)],
    seeds=3,
    sweep={"task.train_size": [250, 1_000, 4_000]},
    figures=[
        Curves(x="task.train_size", scale="log", metrics=("accuracy",), splits=("train", "test"))
    ],
    note="All train for 1,000 steps. The test has new problems in the same 100 symbols.",
)

if __name__ == "__main__":
    main(experiment)
