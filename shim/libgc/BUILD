load("//:library.bzl", "tidemark_layer")

tidemark_layer(
    name = "libgc",
    copts = [
        "-O2",
        "-Wno-ignored-attributes",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//shim"],
    alwayslink = True,
)
