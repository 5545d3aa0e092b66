load("//:library.bzl", "tidemark_layer")

exports_files(["exports.lds"])

tidemark_layer(
    name = "shim",
    copts = [
        # Stacks rely on tail calls into the slow paths, in debug builds too.
        "-O2",
        "-fno-builtin-malloc",
        # glibc's declarations carry attributes that mean nothing in a template argument.
        "-Wno-ignored-attributes",
    ],
    headers = ["//include"],
    visibility = [
        "//:__pkg__",
        "//shim/libgc:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//profiler",
        "//shim/options",
    ],
    alwayslink = True,
)
