"""Does ESBN reach its published 0.95 when it trains on five pictures, and is tested on 95?"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.experiments import esbn_images

experiment = Experiment(
    name="esbn_five_images",
    models=[esbn_images.esbn],
    tasks=[task.replace(withheld=95) for task in esbn_images.experiment.tasks],
    seeds=5,
    figures=[Bars(metrics=("accuracy",))],
)

if __name__ == "__main__":
    main(experiment)
