"""Starting a command's ranks on their nodes: directly, through srun or through pyxis."""
