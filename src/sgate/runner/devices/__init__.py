"""Reading a node's GPUs and InfiniBand ports, and the variables that show devices to a process."""
