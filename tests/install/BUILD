load("//tests/support:python_test.bzl", "python_test")

SHARED = [
    "confine.py",
    "installation.py",
    "leak.c",
    "main.c",
    "//:manual",
]

python_test(
    name = "deb_test",
    data = SHARED + ["//:deb"],
)

python_test(
    name = "clone_test",
    # It compiles the library once more, in a workspace that depends on it.
    size = "large",
    # The archive is here to put its parts in the disk cache first, and so that a change to any of
    # them runs the test again.
    data = SHARED + [
        "//:dev",
        "//packaging:prefix",
    ],
)
