"""Does the paper's loss keep nested models from fitting copying/reversal, and what mends it?"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import OL_IL, OL_IT
from nested_models.tasks import COPY_REVERSE

SHORT = {"batch_size": 32, "epoch_size": 320, "epochs": 200, "learning_rate": 0.004}
NARROW = [
    OL_IL.replace(SHORT, units=128),
    OL_IT.replace(SHORT, width=48, layers=1, wide_heads=True, feed_forward=64, dropout=0.1),
]
LOSSES: dict[str, tuple[str, dict[str, float]]] = {
    "paper": ("the paper's loss", {"as_in_paper": True}),
    "light_flags": ("flag weight 0.003", {"as_in_paper": True, "flag_weight": 0.003}),
    "standardised": ("standardised", {}),
}
VARIANTS = [
    model.replace(changes, name=f"{model.name}_{name}", label=f"{model.label}, {label}")
    for model in NARROW
    for name, (label, changes) in LOSSES.items()
]

experiment = Experiment(
    name="flag_weight",
    models=VARIANTS,
    tasks=[COPY_REVERSE.replace(mix=0.5, train_size=8_000, eval_size=0, test_size=1_000)],
    figures=[Bars(name="weight", split="train")],
    note="All train for 2,000 steps of 32. All are narrower than the paper's models.",
)

if __name__ == "__main__":
    main(experiment)
