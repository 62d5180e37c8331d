"""Do gates that never see a filler recall any filler in any role?"""

from nested_models import Experiment, main
from nested_models.models import OL_IND
from nested_models.tasks import ROLE_FILLER_TASKS

experiment = Experiment(name="ol_ind", models=[OL_IND], tasks=ROLE_FILLER_TASKS, seeds=10)

if __name__ == "__main__":
    main(experiment)
