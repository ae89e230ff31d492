"""Notices to chat and mail: who gets them, how they are worded, and their sending."""
