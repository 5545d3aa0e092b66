cc_binary(
    name = "tidemark",
    visibility = ["//visibility:public"],
    deps = ["//cli:main"],
)
