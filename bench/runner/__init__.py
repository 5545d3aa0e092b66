"""The benchmark runner: how programs are measured and how results are shown."""
