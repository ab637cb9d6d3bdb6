"""Which rules turn a source into values.

A model must get its values in the form that it was fitted on. So an encoder records the version of the
rules that it was learnt under, and a table is opened under that version wherever the two meet. A reader
that changes what it yields for a file that was already readable keeps the old behaviour for old versions.
"""

READING_VERSION = 3
"""Version 1 is what models, sketches and monitors of format 1 were fitted on. Version 2 added raw logs.

Version 3 folds printed objects, adds ``service`` and trace ids, undoes syslog's and auditd's escapes, and reads
journald's, OpenTelemetry's and MySQL's files as raw logs.
"""
