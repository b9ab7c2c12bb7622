"""Design advice: rules over the stored data and the usage stats.

A false alarm is worse than silence, and test data is small and lopsided. So
each rule asks for enough evidence to mean something in production, and knows
the innocent designs that resemble its trap.
"""
