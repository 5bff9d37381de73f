"""The CPU's fast path: the same results as the paper's code, in less time.

The paper's code knows nothing of this package. Each piece here is tested against the plain code
that it replaces, and `docs/architecture.md` gives what it was measured to gain.
"""
