SHARED = [
    "installation.py",
    "leak.c",
    "main.c",
    "//:manual",
]

sh_test(
    name = "deb_test",
    size = "medium",
    srcs = ["deb_test.py"],
    data = SHARED + ["//:deb"],
)

sh_test(
    name = "clone_test",
    # It compiles the library once more, in a workspace that depends on it.
    size = "large",
    srcs = ["clone_test.py"],
    # The archive is here to put its parts in the disk cache first, and so that a change to any of
    # them runs the test again.
    data = SHARED + [
        "//:dev",
        "//packaging:prefix",
    ],
)
