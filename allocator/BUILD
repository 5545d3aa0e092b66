load("//:library.bzl", "tidemark_library")

tidemark_library(
    name = "allocator",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gc:__pkg__",
        "//profiler:__pkg__",
        "//shim:__pkg__",
        "//tests:__subpackages__",
    ],
)

# For builds with sanitizers.
filegroup(
    name = "sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//tests/unit:__pkg__"],
)
