"""All that differs between tensorflow, jax and torch. Each library is imported only when it is the active one."""
