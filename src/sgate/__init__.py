"""CI for Slurm GPU and HPC clusters. The command line, its files and its JSON are the interface."""

__version__ = "0.2.0"
__all__ = ["__version__"]
