"""Does an abstract rule carry over to new pictures? The experiment of Webb, Sinha and Cohen.

`--set task.images=FOLDER` runs it on other pictures than the package's glyphs.
"""

from nested_models import Experiment, main
from nested_models.experiments.esbn import baselines, curves, tasks
from nested_models.models import ESBN

# Chosen on seeds 1000 and 1001. It needs a few hundred steps, as published.
esbn = ESBN.replace(epochs=12, epoch_size=1_600, stop_loss=0.005)

experiment = Experiment(
    name="esbn_images",
    models=[esbn, *baselines],
    tasks=[task.replace(images="glyphs") for task in tasks],
    seeds=3,
    sweep={"task.withheld": [0, 50, 85, 95]},
    figures=[curves.replace(xlabel="Withheld pictures")],
    note="There are 100 pictures. By default each model trains until it fits: ESBN for at most 600 "
    "steps, and the others for 3,500.",
)

if __name__ == "__main__":
    main(experiment)
