"""The preflight: before the steps, it learns what each node has, and checks that the node is fit."""

TAG = "preflight"
