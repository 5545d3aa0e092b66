load("//:library.bzl", "tidemark_library")

cc_library(
    name = "header",
    hdrs = ["tidemark.h"],
    includes = ["."],
    visibility = ["//visibility:public"],
)

tidemark_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    visibility = [
        "//cli:__pkg__",
        "//tests:__subpackages__",
    ],
)
