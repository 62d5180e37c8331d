"""Does a model recall a word that it never met in training? A first look, in a few minutes."""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import OL_IL, OL_IND, OL_IT
from nested_models.tasks import NF, SG

experiment = Experiment(
    name="quickstart",
    models=[OL_IL, OL_IT, OL_IND],
    tasks=[SG, NF],
    seeds=2,
    sweep={"model.epochs": [800]},
    figures=[
        Bars(metrics=("letter_accuracy", "word_accuracy")),
        Bars(name="withheld", metrics=("withheld_word_accuracy",)),
    ],
    note="The quickstart trains OL/IL and OL/IT for fewer epochs than the paper's 1,600.",
)

if __name__ == "__main__":
    main(experiment)
