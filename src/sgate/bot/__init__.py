"""The pull-request bot: it executes commands in comments, starts runs, and reports them on the forge.

`intake` learns what happened, `commands` decides what to do, `requests` starts runs and publishes them, and
`outbox.py` sends the result. They hand work to each other as the tasks in `tasks.py`.
"""
