"""How many fillers must a plain network train on before it recalls a novel one?

Training always takes 3,200 steps over 1,000 sentences, which hold each filler in each role.
"""

from nested_models import Experiment, main
from nested_models.analysis import Curves
from nested_models.models import OL_IL, OL_IT
from nested_models.tasks import NF

trained_fillers = (10, 30, 100, 300, 1_000)

experiment = Experiment(
    name="diversity",
    models=[OL_IL.replace(epochs=320), OL_IT.replace(epochs=320)],
    tasks=[NF.replace(fillers=30, withheld=20, train_size=1_000, test_size=300, coverage=1)],
    seeds=3,
    sweep={"task.fillers": [20 + count for count in trained_fillers]},
    figures=[
        Curves(
            name="fillers",
            x="task.fillers",
            scale="log",
            metrics=("withheld_word_accuracy", "word_accuracy"),
            splits=("train", "test"),
        )
    ],
    note="Of the fillers, 20 are withheld, so training has from 10 to 1,000. It takes 3,200 steps.",
)

if __name__ == "__main__":
    main(experiment)
