"""The text of the bot's comments and statuses. Pure; what came from a log, a file or a user is escaped."""
