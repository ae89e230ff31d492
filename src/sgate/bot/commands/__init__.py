"""Bot commands: finding them in a comment, parsing them, checking who may give them, and executing them."""
