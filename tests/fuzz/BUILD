load("@rules_cc//cc:defs.bzl", "cc_library")

# run.sh builds the fuzzers itself. This target shows them to the compiler's warnings and the linter.
cc_library(
    name = "fuzzers",
    testonly = True,
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = [
        "-O0",
        "-g0",
    ],
    linkstatic = True,
    deps = [
        "//cli:core",
        "//profiler",
        "//shim/options",
    ],
)

sh_test(
    name = "fuzz_test",
    size = "medium",
    srcs = ["run.sh"],
    # The libraries are here so that a change to their sources runs the test again.
    data = glob(["seeds/**"]) + [
        ":fuzzers",
        "//cli:core",
        "//profiler",
        "//shim/options",
        "//tests/cli:format_1.json",
        "//tests/cli:format_2.json",
    ],
)
