"""The worker: the batch script of an allocation, which takes the attempts that the engine offers it."""
