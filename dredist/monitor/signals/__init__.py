"""Many small measurements of a snapshot, each judged against its own history.

``plan`` says what to count and ``counting`` counts it into ``tallies``. The ``kinds`` turn tallies into
signals, ``departures`` finds those that left their ``bands``, and ``causes`` groups them into findings.
"""
