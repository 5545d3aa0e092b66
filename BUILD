load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//:library.bzl", "LIBGC_LINKOPTS", "LIBRARY_LINKOPTS")
load("//packaging:version.bzl", "VERSION")

package(default_visibility = ["//visibility:public"])

exports_files([
    "LICENSE",
    "dev",
])

cc_binary(
    name = "libtidemark.so",
    linkopts = LIBRARY_LINKOPTS,
    linkshared = True,
    deps = [
        "//shim",
        "//shim:exports.lds",
    ],
)

# All of the above, and the interface of Boehm's collector.
cc_binary(
    name = "libtidemark-gc.so",
    linkopts = LIBGC_LINKOPTS,
    linkshared = True,
    deps = [
        "//shim:exports.lds",
        "//shim/libgc",
    ],
)

# Under the name that the loader looks for.
genrule(
    name = "soname",
    srcs = [":libtidemark.so"],
    outs = ["libtidemark.so.0"],
    cmd = "cp $< $@",
)

# What a program depends on to use the API.
cc_library(
    name = "tidemark_lib",
    srcs = [":libtidemark.so.0"],
    deps = ["//include"],
)

cc_binary(
    name = "tidemark",
    deps = ["//cli:main"],
)

genrule(
    name = "deb",
    srcs = ["//packaging:parts"],
    outs = ["tidemark_%s.deb" % VERSION],
    cmd = "$(location //packaging:deb.sh) $@ %s $(SRCS)" % VERSION,
    tools = [
        "//packaging:control",
        "//packaging:deb.sh",
        "//packaging:layout.sh",
    ],
)

# The tests run the examples in these pages.
filegroup(
    name = "manual",
    srcs = glob([
        "*.md",
        "docs/*.md",
    ]),
)
