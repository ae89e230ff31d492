"""One container for each image and node, in Apptainer, Enroot, Pyxis, Podman or Docker.

The runner's `pool` starts the node task in `on_node`, which drives a subclass of `runtime.Runtime`.
"""
