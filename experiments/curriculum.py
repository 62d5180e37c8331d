"""Does a deeper GPT learn chains of assignments, and does it need to see short ones first?"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import GPT
from nested_models.tasks import ASSIGNMENTS

deep = GPT.replace(layers=4, heads=4, learning_rate=0.002, buckets=3)

experiment = Experiment(
    name="curriculum",
    models=[
        deep.replace(name="all_lengths", label="All lengths from the start", epochs=37),
        deep.replace(name="shortest_first", label="Shortest first", curriculum=12),
    ],
    tasks=[ASSIGNMENTS.replace(symbols=32, test_size=1_000)],
    seeds=1,
    figures=[Bars(metrics=("accuracy", "unseen_accuracy"))],
    note="Both are GPTs of four layers, and train for at most 7,400 steps.",
)

if __name__ == "__main__":
    main(experiment)
