"""The frozen types that the other packages hand to each other. They do no I/O.

Many are stored as JSON by `protocol.codec`, so a field that is renamed needs `stored_as`. Nothing here is a
language model; what one said is in `model.llm`.
"""
