"""Is attention enough, when both the outer and the inner model have it?"""

from nested_models import Experiment, main
from nested_models.models import OT_IT
from nested_models.tasks import ROLE_FILLER_TASKS

experiment = Experiment(name="ot_it", models=[OT_IT], tasks=ROLE_FILLER_TASKS, seeds=10)

if __name__ == "__main__":
    main(experiment)
