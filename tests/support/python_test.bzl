"""Python tests without Bazel's Python rules, which the offline build cannot download."""

def python_test(name, data, size = "medium"):
    """Runs NAME.py, which can import harness.py."""
    native.sh_test(
        name = name,
        size = size,
        srcs = [name + ".py"],
        data = data + ["//tests/support:harness.py"],
        env = {
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": "tests/support",
        },
    )
