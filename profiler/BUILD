load("//:library.bzl", "tidemark_library")

tidemark_library(
    name = "profiler",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//shim:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//allocator",
        "//gc",
    ],
)
