"""Does a vocabulary that both task classes share help? Tables 4 and 5 of Gröndahl and Asokan."""

from nested_models import Experiment, main
from nested_models.analysis import Curves, PaperTable
from nested_models.models import BERT, ROBERTA
from nested_models.tasks import VOCABULARY_TASKS

experiment = Experiment(
    name="shared_vocabulary",
    models=[BERT, ROBERTA],
    tasks=VOCABULARY_TASKS,
    seeds=3,
    sweep={"task.mix": [0, 0.01, 0.1, 0.5], "task.shared": [0, 10, 20]},
    figures=[
        PaperTable(number=4),
        PaperTable(number=5),
        Curves(name="mix", x="task.mix", published=True),
    ],
)

if __name__ == "__main__":
    main(experiment)
