"""How the bot learns what happened on the forge: webhooks, polls and the inbox of comments."""
