"""Do the Abstractor and dual attention learn relations from fewer examples, as their papers say?

Match-to-sample has 16 symbols, because with 100 no model learned it on seed 1000.
"""

from nested_models import Experiment, main
from nested_models.analysis import Curves
from nested_models.models import ABSTRACTOR, DUAL_ATTENTION, FORGETTING
from nested_models.tasks import MATCH_TO_SAMPLE, SAME_DIFFERENT

# Without its resets, this is the Transformer that the rivals are built on.
plain = FORGETTING.replace(name="plain", label="Plain Transformer", resets=0)
tasks = [SAME_DIFFERENT, MATCH_TO_SAMPLE.replace(withheld=0, symbols=16)]
curves = Curves(x="task.train_size", scale="log", metrics=("accuracy",), splits=("train", "test"))

experiment = Experiment(
    name="rival_samples",
    models=[m.replace(epochs=2, learning_rate=0.002) for m in (plain, ABSTRACTOR, DUAL_ATTENTION)],
    tasks=[task.replace(withheld=0, test_size=500) for task in tasks],
    seeds=3,
    sweep={"task.train_size": [100, 400, 1_600]},
    figures=[curves.replace(xlabel="Training examples")],
    note="All take 1,000 steps at a rate of 0.002. The test has new problems in known symbols.",
)

if __name__ == "__main__":
    main(experiment)
