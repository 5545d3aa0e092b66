load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "header_test",
    size = "small",
    srcs = ["header_test.cc"],
    # The oldest standard that the header supports. The manual's examples try a later one.
    copts = [
        "-std=c++17",
        "-O0",
        "-g0",
    ],
    env = {"TIDEMARK_OPTIONS": "verify=1"},
    deps = [
        "//:tidemark_lib",
        "//third_party:googletest",
    ],
)
