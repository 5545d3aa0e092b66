load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "stress",
    testonly = True,
    srcs = [
        "cell.h",
        "juggler.h",
        "stress.cc",
    ],
    copts = ["-g1"],
    deps = ["//tests/support:built_in"],
)

sh_test(
    name = "stress_test",
    size = "medium",
    srcs = ["stress_test.sh"],
    data = [":stress"],
)
