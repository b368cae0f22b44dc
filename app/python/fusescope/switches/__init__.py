"""Changes that can be made from outside a script. core/plan/switches.cpp lists them.

Each is a module with `turn_on(switch)`, and with `obstacle(script)` if some scripts cannot have it.
"""
