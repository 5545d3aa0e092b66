load("//:library.bzl", "tidemark_library")

tidemark_library(
    name = "gc",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//cli:__pkg__",
        "//profiler:__pkg__",
        "//shim:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//allocator"],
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
