"""The public object, and the parts that it joins.

The plugin, `mock()` and the command line reach an emulator's parts through its `Assembly`.
Nothing is imported here: the plugin imports `mocking` in every suite, and must not pay for the
engine in one that never uses it.
"""
