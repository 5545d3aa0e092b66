load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//:library.bzl", "LIBGC_LINKOPTS", "LIBRARY_LINKOPTS")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["harness.py"])

# These link the whole library into a test, which can then use its test hooks.
[cc_library(
    name = "built_in" + build,
    testonly = True,
    srcs = ["built_in.cc"],
    hdrs = ["built_in.h"],
    copts = ["-g0"],
    deps = ["//shim:shim" + build],
) for build in [
    "",
    "_checked",
]]

cc_library(
    name = "built_in_header",
    testonly = True,
    hdrs = ["built_in.h"],
    deps = ["//include"],
)

# The checked library. Preloading it also serves programs that are linked to the real one.
cc_binary(
    name = "libtidemark.so",
    testonly = True,
    linkopts = LIBRARY_LINKOPTS,
    linkshared = True,
    deps = [
        "//shim:exports.lds",
        "//shim:shim_checked",
    ],
)

cc_binary(
    name = "libtidemark-gc.so",
    testonly = True,
    linkopts = LIBGC_LINKOPTS,
    linkshared = True,
    deps = [
        "//shim:exports.lds",
        "//shim/libgc:libgc_checked",
    ],
)

# The command and the library look for each other in their own directory.
genrule(
    name = "command",
    testonly = True,
    srcs = ["//:tidemark"],
    outs = ["tidemark"],
    cmd = "cp $< $@",
    executable = True,
)

cc_library(
    name = "filters",
    testonly = True,
    srcs = ["filters.c"],
    hdrs = ["filters.h"],
    local_defines = ["_GNU_SOURCE"],
)
