"""The reconcile loop of one run: it observes the cluster, asks the policy, and acts."""
