"""Does an inner Transformer recall fillers that it never met in training?"""

from nested_models import Experiment, main
from nested_models.models import OL_IT
from nested_models.tasks import ROLE_FILLER_TASKS

experiment = Experiment(name="ol_it", models=[OL_IT], tasks=ROLE_FILLER_TASKS, seeds=10)

if __name__ == "__main__":
    main(experiment)
