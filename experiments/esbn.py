"""Does an abstract rule carry over to new symbols, as fewer are left to train on?"""

from nested_models import Experiment, main
from nested_models.analysis import Curves
from nested_models.models import ESBN, LSTM, TRANSFORMER
from nested_models.tasks import ESBN_TASKS

learned = ESBN.replace(name="esbn_learned", label="ESBN (learned codes)", codes="learned")
# Chosen on seed 1000, with nothing withheld.
until_fit = {"epochs": 28, "epoch_size": 8_000, "batch_size": 64, "stop_loss": 0.01}
baselines = [
    TRANSFORMER.replace(until_fit, warmup=0.02),
    LSTM.replace(until_fit, warmup=0.04, width=96, learning_rate=0.01, weight_decay=0.1),
]
tasks = [task.replace(test_size=2_000) for task in ESBN_TASKS]
curves = Curves(name="withheld", x="task.withheld", metrics=("accuracy",), splits=("train", "test"))

experiment = Experiment(
    name="esbn",
    models=[ESBN, learned, *baselines],
    tasks=tasks,
    seeds=3,
    sweep={"task.withheld": [0, 50, 85, 95]},
    figures=[curves.replace(xlabel="Withheld symbols")],
    note="There are 100 symbols. ESBN trains for 1,500 steps. The Transformer and the LSTM train "
    "until their loss is under 0.01, for at most 3,500.",
)

if __name__ == "__main__":
    main(experiment)
