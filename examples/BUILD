load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["leaky.c"])

cc_binary(
    name = "leaky",
    srcs = ["leaky.c"],
    # An optimiser would notice that nobody needs the lost blocks.
    copts = ["-O0"],
    deps = ["//:tidemark_lib"],
)

cc_binary(
    name = "interpreter",
    srcs = glob([
        "lisp/*.c",
        "lisp/*.h",
    ]),
    deps = ["//:tidemark_lib"],
)

filegroup(
    name = "scripts",
    srcs = glob(["lisp/*.lisp"]),
)
