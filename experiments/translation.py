"""Does a model translate a familiar word in a new place? Two splits of SCAN, and COGS.

The data are not in the package. `NESTED_MODELS_DATA`, by default `data`, names the folder with
`scan/`, which holds the files of brendenlake/SCAN, and `cogs/`, with those of najoungkim/COGS.
"""

import os
from pathlib import Path

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import LEXICAL
from nested_models.settings import InputFile
from nested_models.tasks import FileTask
from nested_models.tasks.files import Cogs


def file(name: str, sha256: str) -> InputFile:
    """With its checksum given, only a trial that runs needs the file."""
    return InputFile(path=Path(os.environ.get("NESTED_MODELS_DATA", "data"), name), sha256=sha256)


add_jump = FileTask(
    name="add_jump",
    label="SCAN add-jump",
    train=file(
        "scan/tasks_train_addprim_jump.txt",
        "e3c78485692e028eed4205e1b8b3fd0e785ef2c12d45b5b89204dadf5b239e23",
    ),
    test=file(
        "scan/tasks_test_addprim_jump.txt",
        "8147ae2651422c701162e174d9d66158daa57858a26b30317ac61797118ac7a5",
    ),
)
around_right = FileTask(
    name="around_right",
    label="SCAN around-right",
    train=file(
        "scan/tasks_train_template_around_right.txt",
        "d5d35d174d557645fc61f289424afa0d95fde21422c59a9819e2d0fcfa9d419f",
    ),
    test=file(
        "scan/tasks_test_template_around_right.txt",
        "fc78a5d1077dc2c206d6c42ed89fb9022867618c3f331179bafd3ec1ca699474",
    ),
)
cogs = Cogs(
    label="COGS",
    train=file(
        "cogs/train.tsv", "220b3804b562c0156ee986eff1bdd15c27e52142549362a64f57baf86e304c78"
    ),
    test=file("cogs/gen.tsv", "d013d9eee0bafc153f8decc85f42814ac97260f84964d980e1e2b84577b82361"),
)

experiment = Experiment(
    name="translation",
    models=[LEXICAL],
    tasks=[add_jump, around_right, cogs],
    seeds=3,
    figures=[Bars(metrics=("accuracy",))],
)

if __name__ == "__main__":
    main(experiment)
