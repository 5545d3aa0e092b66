load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tests/support:python_test.bzl", "python_test")

cc_binary(
    name = "loads",
    testonly = True,
    srcs = ["loads.c"],
    local_defines = ["_GNU_SOURCE"],
    deps = ["//:tidemark_lib"],
)

python_test(
    name = "pacing_test",
    data = [":loads"],
)
