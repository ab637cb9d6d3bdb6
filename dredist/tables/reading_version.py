"""Which rules turn a source into values.

A model must get its values in the form that it was fitted on. So an encoder records the version of the
rules that it was learnt under, and a table is opened under that version wherever the two meet. A reader
that changes what it yields for a file that was already readable keeps the old behaviour for old versions.
"""

READING_VERSION = 2
"""Version 1 is what models, sketches and monitors of format 1 were fitted on."""
