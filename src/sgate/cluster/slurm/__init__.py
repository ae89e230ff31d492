"""The Slurm scheduler, driven through its command-line tools."""
