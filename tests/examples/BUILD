sh_test(
    name = "interpreter_test",
    size = "medium",
    srcs = ["interpreter_test.py"],
    data = [
        "//examples:interpreter",
        "//examples:scripts",
    ],
)

sh_test(
    name = "leaky_test",
    size = "small",
    srcs = ["leaky_test.py"],
    data = [
        "//:libtidemark.so",
        "//:tidemark",
        "//examples:leaky",
        "//examples:leaky.c",
    ],
)

sh_test(
    name = "manual_test",
    size = "medium",
    srcs = ["manual_test.py"],
    data = [
        "//:libtidemark.so.0",
        "//:manual",
        "//packaging:tidemark.3",
        "//shim:tidemark.h",
        "//shim:tidemark.hpp",
    ],
)
