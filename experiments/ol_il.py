"""Does an inner LSTM recall fillers in roles that they never took in training?"""

from nested_models import Experiment, main
from nested_models.models import OL_IL
from nested_models.tasks import ROLE_FILLER_TASKS

experiment = Experiment(name="ol_il", models=[OL_IL], tasks=ROLE_FILLER_TASKS, seeds=10)

if __name__ == "__main__":
    main(experiment)
