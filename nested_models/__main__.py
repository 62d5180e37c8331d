from nested_models.cli import command_line

command_line()
