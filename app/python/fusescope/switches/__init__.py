"""Changes that can be made from outside a script. core/model/switches.h lists them.

Each is a module with `turn_on(switch)`, and with `obstacle(script)` if some scripts cannot have it. No trial
sees the whole training, so each guards what it assumes, and steps aside when that stops being true.
"""
