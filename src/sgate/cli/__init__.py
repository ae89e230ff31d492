"""The `sgate` command line. Each command has one small module, which parses, calls and prints."""
