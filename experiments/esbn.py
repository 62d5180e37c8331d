"""Does an abstract rule carry over to new symbols, as fewer are left to train on?"""

from nested_models import Experiment, main
from nested_models.analysis import Curves
from nested_models.models import ESBN, LSTM, TRANSFORMER
from nested_models.tasks import ESBN_TASKS

learned = ESBN.replace(name="esbn_learned", label="ESBN (learned codes)", codes="learned")
# On ESBN's budget these do not fit their training sets. Chosen on seed 1000, by that fit.
longer = {"epochs": 20, "batch_size": 128}
baselines = [TRANSFORMER.replace(longer), LSTM.replace(longer, learning_rate=0.01)]

experiment = Experiment(
    name="esbn",
    models=[ESBN, learned, *baselines],
    tasks=ESBN_TASKS,
    seeds=3,
    sweep={"task.withheld": [0, 50, 85, 95]},
    figures=[
        Curves(name="withheld", x="task.withheld", metrics=("accuracy",), splits=("train", "test"))
    ],
    note="There are 100 symbols. ESBN trains for 3 epochs in batches of 32. The Transformer and "
    "the LSTM train for 20 in batches of 128, the LSTM at a rate of 0.01.",
)

if __name__ == "__main__":
    main(experiment)
