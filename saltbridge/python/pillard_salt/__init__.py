"""The part of pillard that runs inside a Salt master.

A process imports this package once, so it is where connections and other
things that must outlast a request are kept. It imports only what Salt ships.
"""
