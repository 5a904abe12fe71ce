"""Our pipelines against their peers, and against their own budgets. See docs/speed.md."""
